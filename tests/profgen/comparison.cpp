#include "tests/profgen/comparison.h"

namespace forerun::testing {
namespace {

std::string with_defaults(std::string_view arguments) {
  const auto has = [&](std::string_view option) { return arguments.contains(option); };
  const bool has_input = has("--perf") || has("--unsymbolized") || has("--llvm-sample");
  return fmt::format("{} {} {}", has("--binary") ? "" : "--binary app",
                     has_input ? "" : "--perfscript trace", arguments);
}

}  // namespace

void Comparison::build(std::string_view flags, std::string_view compiler) const {
  check("{} -std=c++20 -O2 -fno-omit-frame-pointer -fuse-ld=lld {} $PROGRAMS/mixed/*.cpp -o app {}",
        compiler, kFixedPaths, flags);
}

void Comparison::record(std::string_view command) const {
  // Never a sanitized copy, whose runtime cannot work in the recorder's sandbox.
  check("'{}/forerun' record -F 4000 -o out --dump-traces trace -- {} 1500000", FORERUN_BUILD_DIR,
        command);
}

void Comparison::build_and_record(std::string_view flags) const {
  build(flags);
  record();
}

std::string Comparison::ours(std::string_view arguments) const {
  return profile_by("forerun convert", arguments);
}

std::string Comparison::theirs(std::string_view arguments) const {
  return profile_by("llvm-profgen-22", arguments);
}

void Comparison::expect_same_as_llvm(std::string_view arguments) const {
  const std::string profile = ours(arguments);
  EXPECT_THAT(profile, ::testing::HasSubstr("collatz_steps")) << arguments;
  EXPECT_EQ(profile, theirs(arguments)) << arguments;
}

std::string Comparison::refusal(std::string_view arguments) const {
  const CommandResult result = run("forerun convert -o profile {}", with_defaults(arguments));
  EXPECT_EQ(result.status, 1) << arguments << "\n" << result.output;
  return result.output;
}

std::string Comparison::profile_by(std::string_view tool, std::string_view arguments) const {
  check("{} --format text -o profile {}", tool, with_defaults(arguments));
  return read("profile");
}

}  // namespace forerun::testing
