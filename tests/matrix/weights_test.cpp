// The weights in clang's IR after `record` with defaults, under many sets of build flags.

#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "tests/matrix/ir_module.h"
#include "tests/support/privileges.h"
#include "tests/support/shell.h"

namespace forerun::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr double kTolerance = 0.05;
constexpr char kProbes[] = "-g -fpseudo-probe-for-profiling";
constexpr char kLines[] = "-g -fdebug-info-for-profiling";

struct BuildFlags {
  const char* name;
  const char* debug_flags;
  const char* flags = "";  // For compiling and linking, after -O2.
  const char* compiler = "clang-22";
  const char* driver_debug_flags = debug_flags;
};

void PrintTo(const BuildFlags& build, std::ostream* stream) { *stream << build.name; }

class WeightsTest : public ::testing::TestWithParam<BuildFlags>, public Workspace {
 protected:
  void SetUp() override { REQUIRE_BPF(); }

  // Builds `sources` with the driver, records the program, and rebuilds it with the profile.
  void record_and_rebuild(std::string_view sources) {
    check("cp $PROGRAMS/matrix/* .");
    compile(sources, "-c");
    link("-o app");
    record_output_ = check("forerun record -o out -- ./app");
    if (std::string_view(GetParam().flags).contains("-flto")) {
      compile(sources, "-c -fprofile-sample-use=out/app.prof");
      link("-fprofile-sample-use=out/app.prof -Wl,--save-temps -o rebuilt");
      check("for module in *.opt.bc; do llvm-dis-22 $module; done");
    } else {
      compile(sources, "-S -emit-llvm -fprofile-sample-use=out/app.prof");
    }
    for (const auto& entry : std::filesystem::directory_iterator(path())) {
      if (entry.path().extension() == ".ll") modules_.emplace_back(read(entry.path().string()));
    }
  }

  const IrModule* find_module(std::string_view function) const {
    const auto found = std::ranges::find_if(
        modules_, [&](const IrModule& module) { return module.defines_function(function); });
    return found != modules_.end() ? &*found : nullptr;
  }

  double get_probability(std::string_view function, std::string_view callee) const {
    const IrModule* module = find_module(function);
    if (module == nullptr) fail("no module defines {}", function);
    return module->get_call_probability(function, callee);
  }

  void expect_probability(std::string_view function, std::string_view callee,
                          double expected) const {
    EXPECT_NEAR(get_probability(function, callee), expected, kTolerance)
        << function << " calls " << callee;
  }

  std::string record_output_;

 private:
  void compile(std::string_view sources, std::string_view mode) const {
    const BuildFlags& build = GetParam();
    const char* language = std::string_view(build.compiler).contains("++") ? "c++" : "c";
    const std::string command = fmt::format("{} -x {} -O2 -w {}", build.compiler, language, mode);
    check("{} {} {} {}", command, build.debug_flags, build.flags, sources);
    check("{} {} {} driver.c", command, build.driver_debug_flags, build.flags);
  }

  void link(std::string_view flags) const {
    check("{} -O2 -w {} *.o {}", GetParam().compiler, GetParam().flags, flags);
  }

  std::vector<IrModule> modules_;
};

class Branches : public WeightsTest {};

TEST_P(Branches, HaveTheirProbabilities) {
  record_and_rebuild("branches.c other_file.c");
  SCOPED_TRACE(record_output_);
  expect_probability("branch_to_noinline", "mark_then", 0.25);
  expect_probability("branch_never_taken", "mark_never", 0);
  expect_probability("branch_to_tail_calls", "mark_tail_then", 0.375);
  expect_probability("branch_by_switch", "mark_case_zero", 0.125);
  expect_probability("branch_by_switch", "mark_case_one", 0.25);
  expect_probability("branch_in_callback", "mark_callback", 0.875);
  expect_probability("branch_indirectly", "mark_minor_target", 0.125);
  expect_probability("branch_indirectly", "mark_major_target", 0.875);
  expect_probability("branch_in_first_context", "mark_inlined", 0.125);
  expect_probability("branch_in_second_context", "mark_inlined", 0.75);
  if (std::string_view(GetParam().flags).contains("-flto")) {
    expect_probability("branch_across_files", "mark_other_file", 0.75 * 0.2);
  } else {
    expect_probability("branch_across_files", "branch_in_other_file", 0.75);
    expect_probability("branch_in_other_file", "mark_other_file", 0.2);
  }
}

constexpr BuildFlags kBranchBuilds[] = {
    {"Probes", kProbes},
    {"ProbesO1Gold", kProbes, "-O1 -fuse-ld=gold"},
    {"ProbesO3CxxMold", kProbes, "-O3 -fuse-ld=mold", "clang++-22"},
    {"ProbesOsStatic", kProbes, "-Os -static"},
    {"ProbesDwarf2NoPie", kProbes, "-gdwarf-2 -fno-pie -no-pie"},
    {"ProbesLto", kProbes, "-flto -fuse-ld=lld"},
    {"ProbesThinLtoCxx", kProbes, "-flto=thin -fuse-ld=lld", "clang++-22"},
    {"ProbesGmlt", "-gmlt -fpseudo-probe-for-profiling"},
    {"ProbesPlainDriver", kProbes, "", "clang-22", "-g0"},
    {"ProbesClang19", kProbes, "", "clang-19"},
    {"ProbesRetpoline", kProbes, "-mretpoline"},
    {"ProbesWithoutEhFrame", kProbes, "-fno-asynchronous-unwind-tables"},
    {"Lines", kLines},
    {"LinesRetpoline", kLines, "-mretpoline"},
    {"LinesWithoutEhFrame", kLines, "-fno-asynchronous-unwind-tables"},
    {"LinesO1Gold", kLines, "-O1 -fuse-ld=gold"},
    {"LinesO3CxxMold", kLines, "-O3 -fuse-ld=mold", "clang++-22"},
    {"LinesOsStatic", kLines, "-Os -static"},
    {"LinesDwarf2", kLines, "-gdwarf-2"},
    {"LinesDwarf2LtoCxx", kLines, "-gdwarf-2 -flto -fuse-ld=lld", "clang++-22"},
    {"LinesDwarf3NoPie", kLines, "-gdwarf-3 -fno-pie -no-pie"},
    {"LinesDwarf4SplitStaticPie", kLines, "-gdwarf-4 -gsplit-dwarf -static-pie"},
    {"LinesDwarf5SplitCxx", kLines, "-gsplit-dwarf -gz -fuse-ld=lld", "clang++-22"},
    {"LinesThinLto", kLines, "-flto=thin -fuse-ld=lld"},
    {"LinesGmltCxx", "-gmlt -fdebug-info-for-profiling", "", "clang++-22"},
    {"LinesWithoutDiscriminators", "-g"},
    {"LinesFlowSensitive", kLines, "-mllvm -enable-fs-discriminator"},
    {"LinesPlainDriver", kLines, "", "clang-22", "-g0"},
    {"LinesGmltDriver", kLines, "", "clang-22", "-gmlt"},
    {"LinesClang19", kLines, "", "clang-19"},
};
INSTANTIATE_TEST_SUITE_P(Matrix, Branches, ::testing::ValuesIn(kBranchBuilds),
                         ::testing::PrintToStringParamName());

class MissingMetadata : public ::testing::Test, public Workspace {
 protected:
  void SetUp() override { REQUIRE_BPF(); }

  CommandResult record_build(std::string_view driver_flags, std::string_view flags) const {
    check("clang-22 -O2 {} -c $PROGRAMS/matrix/driver.c", driver_flags);
    check(
        "clang-22 -O2 {} $PROGRAMS/matrix/branches.c $PROGRAMS/matrix/other_file.c driver.o -o app",
        flags);
    run("forerun record -o out -- ./app");
    return run("forerun export out --binary app -o app.prof");
  }
};

TEST_F(MissingMetadata, BareLineTablesFailWithTheCause) {
  const CommandResult result = record_build("-gmlt", "-gmlt");
  EXPECT_NE(result.status, 0);
  EXPECT_THAT(result.output, HasSubstr("-gmlt needs -fdebug-info-for-profiling"));
}

TEST_F(MissingMetadata, FunctionsWithoutProbesAreCounted) {
  const CommandResult result = record_build(kProbes, "-g");
  EXPECT_NE(result.status, 0);
  EXPECT_THAT(result.output, HasSubstr("compiled without pseudo probes"));
}

class FoldedFunctions : public WeightsTest {};

TEST_P(FoldedFunctions, AllHaveWeights) {
  record_and_rebuild("folded.c");
  SCOPED_TRACE(record_output_);
  ASSERT_EQ(check("nm app | grep ' [tT] folded_' | cut -c-16 | uniq -c | cut -c7"), "3\n");
  for (const char* function : {"folded_first", "folded_second", "folded_third"}) {
    expect_probability(function, "mark_then", 0.25);
    expect_probability(function, "mark_inlined", 0.125);
  }
  EXPECT_THAT(check("forerun doctor app out/app.prof"), HasSubstr("100.0% of the samples match"));
}

constexpr BuildFlags kFoldingBuilds[] = {
    {"ProbesLld", kProbes, "-ffunction-sections -Wl,--icf=all -fuse-ld=lld"},
    {"ProbesGold", kProbes, "-ffunction-sections -Wl,--icf=all -fuse-ld=gold"},
    {"ProbesMold", kProbes, "-ffunction-sections -Wl,--icf=all -fuse-ld=mold"},
    {"LinesLld", kLines, "-ffunction-sections -Wl,--icf=all -fuse-ld=lld"},
    {"LinesGold", kLines, "-ffunction-sections -Wl,--icf=all -fuse-ld=gold"},
    {"LinesMoldDwarf4", kLines, "-gdwarf-4 -ffunction-sections -Wl,--icf=all -fuse-ld=mold"},
};
INSTANTIATE_TEST_SUITE_P(Matrix, FoldedFunctions, ::testing::ValuesIn(kFoldingBuilds),
                         ::testing::PrintToStringParamName());

class Clones : public WeightsTest {};

TEST_P(Clones, HaveWeightsOrAreReported) {
  record_and_rebuild("clones.c");
  SCOPED_TRACE(record_output_);
  const std::string findings = run("forerun doctor app out/app.prof").output;
  EXPECT_THAT(record_output_, HasSubstr("clang ignores the counts"));
  EXPECT_THAT(findings, ContainsRegex("clone ignored +external_clone"));
  if (std::string_view(GetParam().debug_flags) == kLines) {
    EXPECT_THAT(findings, ContainsRegex("clone ignored +static_clone"));
    return;
  }
  const std::string static_clone = check("nm -j app | grep 'static_clone.*sse2' | tr -d '\\n'");
  expect_probability(static_clone, "mark_static", 0.75);
  EXPECT_THAT(findings, Not(ContainsRegex("clone ignored +static_clone")));
}

INSTANTIATE_TEST_SUITE_P(Matrix, Clones,
                         ::testing::Values(BuildFlags{"Probes", kProbes},
                                           BuildFlags{"Lines", kLines}),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace forerun::testing
