// Sample profiles in extbinary and text form, and MemProf profiles, through doctor's checks.

#include "output/doctor/checks.h"
#include "tests/fuzz/harness.h"

void forerun::testing::fuzz(Bytes input) {
  const Binary binary({.binary = subject_for(input)});
  static std::map<std::filesystem::path, BuildFacts> builds;
  const auto [build, is_new] = builds.try_emplace(binary.paths().binary);
  if (is_new) build->second = inspect_build(binary);
  const ProfileCheck check{binary, build->second, as_text(input), "input", {}};
  accepts([&] {
    is_heap_profile(check.profile) ? check_heap_profile(check) : check_sample_profile(check);
  });
}
