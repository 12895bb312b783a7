// What `forerun doctor` says about a build, and about a profile that is meant for it.
#pragma once

#include <chrono>
#include <string_view>

#include "output/doctor/build_facts.h"
#include "output/doctor/finding.h"
#include "output/doctor/staleness.h"

namespace forerun {

// Which profiles the build supports, and which flags it lacks.
Findings check_build(const BuildFacts& build);

struct ProfileCheck {
  const Binary& binary;
  const BuildFacts& build;
  std::string_view profile;  // The file's content.
  std::string_view name;     // What messages call it.
  StalenessOptions staleness;
  std::chrono::duration<double> cold_lifetime;
};

// Extbinary or text. Both throw if the profile is damaged.
Findings check_sample_profile(const ProfileCheck& check);
// Any of MemProf's forms, though clang reads only the indexed one.
Findings check_heap_profile(const ProfileCheck& check);
bool is_heap_profile(std::string_view content);

}  // namespace forerun
