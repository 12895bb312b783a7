#pragma once

#include <gmock/gmock.h>

#include <string>
#include <string_view>

#include "tests/support/shell.h"

namespace forerun::testing {

inline constexpr std::string_view kProbes = "-g -fpseudo-probe-for-profiling";
inline constexpr std::string_view kLines = "-gmlt -fdebug-info-for-profiling";
// Static functions' names hash the path, so the place of the checkout must not show.
inline constexpr std::string_view kFixedPaths = "-fmacro-prefix-map=$PROGRAMS/=";

// Builds tests/programs/mixed as `app`, and records it into `trace`.
class Comparison : public ::testing::Test, public Workspace {
 protected:
  void build(std::string_view flags, std::string_view compiler = "clang++-22") const;
  void record(std::string_view command = "./app") const;
  void build_and_record(std::string_view flags) const;

  // The text profile of `app`, from `trace` unless `arguments` name another input.
  std::string ours(std::string_view arguments = "") const;
  std::string theirs(std::string_view arguments = "") const;
  void expect_same_as_llvm(std::string_view arguments = "") const;

  // The message of a run that must fail.
  std::string refusal(std::string_view arguments) const;

 private:
  std::string profile_by(std::string_view tool, std::string_view arguments) const;
};

}  // namespace forerun::testing
