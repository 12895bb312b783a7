// Options mean what they mean to llvm-profgen, and clang accepts the result.

#include "tests/profgen/comparison.h"

namespace forerun::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class Options : public Comparison {
 protected:
  Options() { build_and_record(kProbes); }

  // All that llvm-profdata can tell of an extbinary profile.
  std::string decoded(std::string_view tool, std::string_view options) const {
    check("{} --binary app --perfscript trace -o binary {}", tool, options);
    return check(
        "llvm-profdata-22 merge --sample --text binary && "
        "llvm-profdata-22 show --sample --detailed-summary --function=- binary && "
        "llvm-profdata-22 show --sample --show-sec-info-only binary | grep -o 'Flags.*'");
  }
};

TEST_F(Options, ShapeContextsAsInLlvm) {
  constexpr std::string_view kFull = "--csspgo-preinliner=0 --gen-cs-nested-profile=0";
  for (const char* option :
       {"", "--csprof-merge-cold-context=0", "--compress-recursion=0", "--compress-recursion=1",
        "--infer-missing-frames=0", "--max-search-depth=1", "--csprof-max-context-depth=2",
        "--csprof-max-unsymbolized-context-depth=1", "--trim-cold-profile",
        "--csprof-max-cold-context-depth=2 --profile-summary-cutoff-hot=500000"}) {
    expect_same_as_llvm(fmt::format("{} {}", kFull, option));
  }
}

TEST_F(Options, SteerThePreInlinerAsInLlvm) {
  for (const char* option :
       {"--gen-cs-nested-profile=0", "--use-context-cost-for-preinliner=0",
        "--csspgo-replay-preinline", "--sample-profile-hot-inline-threshold=1",
        "--sample-profile-inline-growth-limit=1 --sample-profile-inline-limit-min=1",
        "--profile-summary-cold-count=200 --sample-profile-cold-inline-threshold=45",
        "--sort-profiled-scc-member=0", "-generate-merged-base-profiles",
        "--trim-cold-profile --profile-summary-hot-count=2000", "--mark-all-context-preinlined"}) {
    expect_same_as_llvm(option);
  }
}

TEST_F(Options, ShapeFlatProfilesAsInLlvm) {
  for (const char* option :
       {"--use-dwarf-correlation --fill-zero-for-all-funcs", "--update-total-samples",
        "--use-dwarf-correlation", "--load-function-from-symbol=0",
        "--trim-cold-profile --profile-summary-cold-count=3000"}) {
    expect_same_as_llvm(fmt::format("--ignore-stack-samples {}", option));
  }
  // With probes, llvm-profgen ignores this option.
  EXPECT_THAT(ours("--ignore-stack-samples --fill-zero-for-all-funcs"),
              HasSubstr("\n_Z12never_calledj:0:0\n 1: 0\n"));
}

TEST_F(Options, ExtbinaryHoldsWhatLlvmWrites) {
  for (const char* options : {"", "--csspgo-preinliner=0 --gen-cs-nested-profile=0",
                              "--ignore-stack-samples --use-dwarf-correlation"}) {
    EXPECT_EQ(decoded("forerun convert", options), decoded("llvm-profgen-22", options)) << options;
  }
  const auto symbols = [this](std::string_view tool) {
    decoded(tool, "--populate-profile-symbol-list");
    return check("llvm-profdata-22 show --sample --show-prof-sym-list --function=- binary");
  };
  EXPECT_THAT(symbols("forerun convert"), HasSubstr("never_called"));
  EXPECT_EQ(symbols("forerun convert"), symbols("llvm-profgen-22"));
}

TEST_F(Options, BothClangsUseEveryEncoding) {
  for (const char* options : {"", "--format text", "--use-md5", "--compress-all-sections",
                              "--csspgo-preinliner=0 --gen-cs-nested-profile=0"}) {
    check("forerun convert --binary app --perfscript trace -o profile {}", options);
    for (const char* clang : {"clang++-19", "clang++-22"}) {
      // A static function has a .__uniq. name, which MD5 profiles lose without the right flag.
      const std::string code = check(
          "{} -std=c++20 -O2 {} {} -Werror -fprofile-sample-use=profile -S -emit-llvm -o code.ll "
          "$PROGRAMS/mixed/main.cpp && "
          "id=$(sed -n 's/^define.*collatz_steps.*!prof \\(![0-9]*\\).*/\\1/p' code.ll) && "
          "grep \"^$id = \" code.ll",
          clang, kProbes, kFixedPaths);
      EXPECT_THAT(code, ::testing::ContainsRegex("function_entry_count\", i64 [1-9][0-9]+"))
          << clang << " " << options;
    }
  }
}

TEST_F(Options, TheThreadCountChangesNoByte) {
  for (const char* kind : {"", "--use-dwarf-correlation", "--gen-cs-nested-profile=0"}) {
    check(
        "for n in 1 2 7; do forerun convert --binary app --perfscript trace {} --threads $n -o $n "
        "|| exit; done; cmp 1 2 && cmp 1 7",
        kind);
  }
}

TEST_F(Options, UnsymbolizedProfilesMatchLlvmsAndReadBack) {
  for (const char* kind : {"", "--ignore-stack-samples", "--use-offset=0"}) {
    const std::string counts = ours(fmt::format("--skip-symbolization {}", kind));
    EXPECT_EQ(counts, theirs(fmt::format("--skip-symbolization {}", kind))) << kind;
    write("counts", counts);
    EXPECT_EQ(ours(fmt::format("--unsymbolized-profile counts {}", kind)), ours(kind)) << kind;
  }
  write("counts", "1\n10-20:3\n2\n10->20:1\n");
  EXPECT_THAT(refusal("--unsymbolized-profile counts"),
              HasSubstr("counts:4: expected FROM->TO:COUNT, not the end of the file"));
}

TEST_F(Options, ATextProfileCanBePreInlinedLater) {
  write("full",
        ours("--csspgo-preinliner=0 --gen-cs-nested-profile=0 --csprof-merge-cold-context=0"));
  constexpr std::string_view kByEntries = "--use-context-cost-for-preinliner=0";
  EXPECT_EQ(ours(fmt::format("--llvm-sample-profile full {}", kByEntries)), ours(kByEntries));
  write("full", "main:10:0\n 1: 5\n 2: x\n");
  EXPECT_THAT(refusal("--llvm-sample-profile full"), HasSubstr("full:3: '2: x' is not a line"));
}

TEST_F(Options, WhatTextCannotHoldIsReported) {
  const auto notes = [this](std::string_view options) {
    return check("forerun convert --binary app --perfscript trace -o profile {}", options);
  };
  EXPECT_THAT(notes("--format text --use-md5"), HasSubstr("a text profile cannot hold MD5 names"));
  EXPECT_THAT(notes("--use-md5"), Not(HasSubstr("cannot")));
  EXPECT_THAT(notes("--profile-density-threshold 1e9"), HasSubstr("the profile is sparse"));
}

}  // namespace
}  // namespace forerun::testing
