// What clang and BOLT make of a recorded profile.

#include <regex>

#include "tests/live/recording.h"

namespace forerun::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::Gt;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::SizeIs;

class Rebuild : public Recording {
 protected:
  void record_indirect_calls() {
    build("indirect_calls.c");
    record("./app");
  }

  // What clang prints for a profile that is exported with these flags.
  std::string compile_with(std::string_view export_flags, std::string_view clang_flags) const {
    check("forerun export out --binary app -o profile {}", export_flags);
    return check(
        "clang-22 -std=gnu23 -O2 -g -fpseudo-probe-for-profiling -fprofile-sample-use=profile "
        "$PROGRAMS/targets/indirect_calls.c -fno-caret-diagnostics -S -emit-llvm {}",
        clang_flags);
  }
};

std::vector<double> numbers_in(const std::string& text, const char* pattern) {
  const std::regex expression(pattern);
  std::vector<double> numbers;
  for (std::sregex_iterator match(text.begin(), text.end(), expression), end; match != end; ++match)
    numbers.push_back(std::stod((*match)[1]));
  return numbers;
}

TEST_F(Rebuild, PromotesCallsThatTheCompilerHadMerged) {
  record_indirect_calls();
  const char* remarks = "-Rpass=pgo-icall-prom";
  EXPECT_THAT(compile_with("--restore-merged-calls=0", remarks), Not(HasSubstr("to compare")));
  const std::vector<double> calls =
      numbers_in(compile_with("", remarks), R"(to compare with count (\d+))");
  ASSERT_EQ(calls.size(), 2);
  EXPECT_NEAR(calls[0] / (calls[0] + calls[1]), 0.25, 0.05);
}

TEST_F(Rebuild, KeepsTheCountsOfTargetsThatItDoesNotPromote) {
  record_indirect_calls();
  const auto get_entry_counts = [&](std::string_view flags) {
    const std::string code = compile_with(flags, "-o -");
    std::vector<double> entry_counts;
    for (const double node :
         numbers_in(code, R"(define .*@(?:second|third|fourth).* !prof !(\d+))"))
      entry_counts.push_back(
          numbers_in(code, fmt::format(R"(\n!{} = .*i64 (-?\d+))", node).c_str()).at(0));
    return entry_counts;
  };
  // The three targets are equally hot. With these limits, the pre-inliner has room for them all,
  // and does not take the one with the fewest samples for cold.
  const std::string limits =
      "--sample-profile-inline-limit-min=10000 --profile-summary-cold-count=10";
  constexpr double kUnknownCount = -1;
  EXPECT_THAT(get_entry_counts(limits + " --preinline-like-clang=0"),
              AllOf(SizeIs(3), Each(kUnknownCount)));
  EXPECT_THAT(get_entry_counts(limits), AllOf(SizeIs(3), Each(Gt(100))));
  EXPECT_THAT(get_entry_counts(""), AllOf(SizeIs(3), Each(Gt(100))));
}

TEST_F(Rebuild, TakesNoBranchForImpossible) {
  record_indirect_calls();
  const char* zero_weight = R"(branch_weights", i32 (0), i32 \d{3})";
  EXPECT_FALSE(numbers_in(compile_with("--smooth-counts=0", "-o -"), zero_weight).empty());
  EXPECT_TRUE(numbers_in(compile_with("", "-o -"), zero_weight).empty());
}

TEST_F(Rebuild, Clang19And22TakeBothFormats) {
  for (const int version : {19, 22}) {
    const std::string compile = fmt::format(
        "clang++-{} -O2 -g -fpseudo-probe-for-profiling -Werror $PROGRAMS/targets/two_callers.cpp",
        version);
    check("{} -o app", compile);
    record("./app");
    check("forerun export out --binary app --format text -o out/app.txt");
    for (const char* profile : {"app.prof", "app.txt"}) {
      const std::string code =
          check("{} -fprofile-sample-use=out/{} -S -emit-llvm -o -", compile, profile);
      // The virtual call is promoted only if its targets arrived.
      EXPECT_THAT(code, AllOf(HasSubstr("branch_weights"), HasSubstr(", @_ZNK6Square4drawEv")))
          << version << " " << profile;
    }
  }
}

TEST_F(Rebuild, PreInlinesAcrossFilesOnlyWithLto) {
  const std::string compile = "clang++-22 -std=c++20 -O2 -g -fpseudo-probe-for-profiling";
  const auto profile_of_build = [&](std::string_view flags, std::string_view then = "true") {
    check("{} -fuse-ld=lld {} $PROGRAMS/mixed/*.cpp -o app && {}", compile, flags, then);
    record("./app 1000000");
    // The virtual call is not always hot enough for clang to promote it.
    return check("forerun export out --binary app --preinline-like-clang=0 --format text -o -");
  };
  // These are in work.cpp, and their only callers in main.cpp.
  const auto is_nested =
      AllOf(HasSubstr(": _Z9run_stepsj:"), HasSubstr(": _ZNK12_GLOBAL__N_16Circ"));
  const auto is_apart =
      AllOf(HasSubstr("\n_Z9run_stepsj:"), Not(HasSubstr(": _Z9run_stepsj:")),
            Not(HasSubstr(": _ZNK12_GLOBAL__N_16Circ")), HasSubstr(": _Z16tail_calls_twicej:"));
  EXPECT_THAT("\n" + profile_of_build(""), is_apart);
  EXPECT_THAT("\n" + profile_of_build("-gdwarf-4", "dwz app"), is_apart);
  EXPECT_THAT(profile_of_build("-flto=thin"), is_nested);
  EXPECT_THAT(profile_of_build("-flto"), is_nested);
}

TEST_F(Rebuild, BoltMakesAWorkingProgramOfTheExport) {
  build("two_callers.cpp", "-Wl,--emit-relocs -o app");
  record("./app");
  check("forerun export out --binary app --format bolt -o counts");
  const std::string log =
      check("llvm-bolt-22 app --pa -p counts --reorder-blocks=ext-tsp --split-functions -o better");
  EXPECT_THAT(log, AllOf(HasSubstr("mismatching disassembled function contents: 0 "),
                         HasSubstr("modified layout of")));
  check("./better");
}

}  // namespace
}  // namespace forerun::testing
