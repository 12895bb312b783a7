// Every way of building a program gives llvm-profgen's profile.

#include "tests/profgen/comparison.h"

namespace forerun::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

struct Build {
  std::string_view name;
  std::string_view kind;
  std::string_view flags;
  std::string_view compiler = "clang++-22";
};

class Builds : public Comparison, public ::testing::WithParamInterface<Build> {};

TEST_P(Builds, GiveTheSameProfilesAsLlvm) {
  const Build& how = GetParam();
  build(fmt::format("{} {}", how.kind, how.flags), how.compiler);
  if (!how.flags.contains("-shared")) {
    record();
  } else {
    write("empty.c", "");  // main() comes from the library.
    check("clang-22 empty.c $PWD/app -o loader");
    record("./loader");
  }
  expect_same_as_llvm("--ignore-stack-samples");
  if (how.kind != kProbes) {
    // By lines, llvm-profgen's pre-inliner loses calls of recursive functions.
    expect_same_as_llvm("--csspgo-preinliner=0 --compress-recursion=0");
  } else {
    expect_same_as_llvm();
  }
}

const Build kBuilds[] = {
    {"Pie", kProbes, ""},
    {"Clang19", kProbes, "", "clang++-19"},
    {"NoPieBfd", kProbes, "-no-pie -fuse-ld=bfd -ffunction-sections -Wl,--gc-sections"},
    {"SharedBfd", kProbes, "-shared -fPIC -fuse-ld=bfd"},
    {"SharedLld", kProbes, "-shared -fPIC"},
    {"FoldedLld", kProbes, "-ffunction-sections -Wl,--gc-sections,--icf=all"},
    {"FoldedGold", kProbes,
     "-no-pie -fuse-ld=gold -ffunction-sections -Wl,--gc-sections,--icf=all"},
    {"FoldedMold", kProbes, "-fuse-ld=mold -ffunction-sections -Wl,--gc-sections,--icf=all"},
    {"ThinLto", kProbes, "-flto=thin"},
    {"FlowSensitiveProbes", kProbes, "-mllvm -enable-fs-discriminator"},
    {"Lines", kLines, ""},
    {"LinesFullLto", kLines, "-g -flto"},
    {"LinesThinLtoDwarf4", kLines, "-g -gdwarf-4 -flto=thin"},
    {"LinesDwarf64Compressed", kLines, "-g -gdwarf64 -gz=zlib"},
    {"LinesZstd", kLines, "-gz=zstd"},
    {"FlowSensitiveLines", kLines, "-mllvm -enable-fs-discriminator"},
};

INSTANTIATE_TEST_SUITE_P(, Builds, ::testing::ValuesIn(kBuilds),
                         [](const auto& each) { return std::string(each.param.name); });

class SplitDwarf : public Comparison, public ::testing::WithParamInterface<int> {};

TEST_P(SplitDwarf, IsReadFromObjectsOrAPackage) {
  build_and_record(fmt::format("{} -g -gdwarf-{} -gsplit-dwarf", kLines, GetParam()));
  expect_same_as_llvm("--ignore-stack-samples");
  const std::string expected = ours();

  check("llvm-dwp-22 -e app -o elsewhere.dwp && rm *.dwo");
  const CommandResult result = run("forerun convert --binary app --perfscript trace -o profile");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.output, HasSubstr("split debug info of 2 sampled source files is missing"));
  EXPECT_EQ(ours("--dwp elsewhere.dwp"), expected);
  check("mv elsewhere.dwp app.dwp");
  EXPECT_EQ(ours(), expected);
}

INSTANTIATE_TEST_SUITE_P(, SplitDwarf, ::testing::Values(4, 5));

// gold leaves the function's probes and debug info behind, at addresses that overlap real code.
TEST_F(Comparison, AFunctionThatTheLinkerDroppedGetsNoCounts) {
  build_and_record(fmt::format("{} -fuse-ld=gold -ffunction-sections -Wl,--gc-sections", kProbes));
  for (const char* kind : {"", "--ignore-stack-samples", "--use-dwarf-correlation"}) {
    EXPECT_THAT(ours(kind), AllOf(HasSubstr("even_depth"), Not(HasSubstr("never_called")))) << kind;
  }
}

// llvm-profgen takes the start of each piece for a prologue, so the comparison starts from counts.
TEST_F(Comparison, ThePiecesOfASplitFunctionShareItsProfile) {
  build_and_record(fmt::format("{} -fbasic-block-sections=all", kLines));
  write("counts", ours("--skip-symbolization --ignore-stack-samples"));
  expect_same_as_llvm("--unsymbolized-profile counts");
}

TEST_F(Comparison, AStrippedBinaryIsCompletedByItsDebugFile) {
  build_and_record(fmt::format("{} -Wl,--build-id", kProbes));
  const std::string expected = ours();
  check("llvm-objcopy-22 --only-keep-debug app app.debug && llvm-objcopy-22 --strip-all app");
  EXPECT_THAT(refusal(""), HasSubstr("has no pseudo probes and no debug info"));
  EXPECT_EQ(ours("--debug-binary app.debug"), expected);
  check("llvm-objcopy-22 --add-gnu-debuglink=app.debug app");
  EXPECT_EQ(ours(), expected);
  EXPECT_THAT(refusal("--debug-binary /bin/sh"), HasSubstr("is not the debug file of app"));
}

TEST_F(Comparison, ProbesWithoutDebugInfoStillGiveAProfile) {
  build_and_record("-fpseudo-probe-for-profiling");
  expect_same_as_llvm();
  EXPECT_THAT(check("forerun convert --binary app --perfscript trace -o profile"),
              HasSubstr("the pre-inliner cannot see code sizes"));
}

TEST_F(Comparison, AProbeWithoutADescriptorIsCountedAndSkipped) {
  build_and_record(kProbes);
  // A descriptor is a GUID, a checksum, a length and the name.
  check("llvm-objcopy-22 --dump-section .pseudo_probe_desc=descriptors app");
  std::string descriptors = read("descriptors");
  descriptors.at(descriptors.find("_Z10even_depthjj") - 17) ^= 1;
  write("descriptors", descriptors);
  check("llvm-objcopy-22 --update-section .pseudo_probe_desc=descriptors app");

  for (const char* option : {"", "--ignore-stack-samples"}) {
    EXPECT_THAT(check("forerun convert --binary app --perfscript trace -o profile {}", option),
                HasSubstr("ranges hold probes that have no descriptor"));
    EXPECT_THAT("\n" + ours(option), HasSubstr("\nrun_mixed:"));
    EXPECT_THAT("\n" + ours(option), Not(HasSubstr("\n_Z10even_depthjj:")));
  }
}

}  // namespace
}  // namespace forerun::testing
