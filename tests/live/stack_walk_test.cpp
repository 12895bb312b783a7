// Stacks and call targets in code whose call frame information is missing, unusual or wrong.

#include <regex>
#include <sstream>

#include "tests/live/recording.h"

namespace forerun::testing {
namespace {

struct BuildVariant {
  const char* name;
  const char* command;
};

void PrintTo(const BuildVariant& variant, std::ostream* out) { *out << variant.name; }

std::string get_variant_name(const ::testing::TestParamInfo<BuildVariant>& info) {
  return info.param.name;
}

class StackRecording : public Recording {
 protected:
  // The samples before a file's tables are loaded end as "not_loaded", and are not faults.
  void expect_complete_stacks() const {
    EXPECT_GT(count("stack_ends", "complete"), 100) << stats["stack_ends"];
    EXPECT_LE(count("stack_ends", "no_rule") + count("stack_ends", "bad_frame") +
                  count("stack_ends", "unreadable"),
              2)
        << stats["stack_ends"];
  }

  // Among the stacks that contain `function` and are not marked as cut, the share of the samples
  // that contain `frames`, which are separated by semicolons.
  double get_share_of_stacks(std::string_view function, std::string_view frames) const {
    check("forerun export out --binary app --format folded --sample-type samples -o folded");
    double matching_count = 0, total_count = 0;
    std::istringstream lines(read("folded"));
    for (std::string line; std::getline(lines, line);) {
      if (!line.contains(fmt::format(";{}", function)) || line.contains(";[missing")) continue;
      const double sample_count = std::stod(line.substr(line.rfind(' ')));
      total_count += sample_count;
      if (line.contains(frames)) matching_count += sample_count;
    }
    return matching_count / total_count;
  }
};

class WithoutEhFrame : public StackRecording, public ::testing::WithParamInterface<BuildVariant> {};

TEST_P(WithoutEhFrame, StacksHaveEveryCaller) {
  check(
      "SOURCE=$PROGRAMS/targets/frame_shapes.c "
      "FLAGS='-fno-asynchronous-unwind-tables -fno-unwind-tables -Wl,--build-id -w'; {}",
      GetParam().command);
  check("strip {} app -o stripped",
        check("readelf -SW app").contains(".debug_frame") ? "--keep-section=.debug_frame" : "");
  record("./stripped");
  expect_complete_stacks();
  check("rm stripped");
  EXPECT_GT(get_share_of_stacks("run_leaf",
                                ";main;run_until_exit;use_computed_goto;use_jump_table;"
                                "use_stack_arguments;use_realigned_frame;use_large_frame;"
                                "use_variable_frame;use_saved_registers;run_leaf"),
            0.99)
      << read("folded");
}

INSTANTIATE_TEST_SUITE_P(
    , WithoutEhFrame,
    ::testing::Values(
        BuildVariant{"clang_debug_frame", "clang-22 $FLAGS -O2 -g $SOURCE -o app"},
        BuildVariant{"gcc_compressed_debug_frame", "gcc $FLAGS -O2 -g -gz $SOURCE -o app"},
        BuildVariant{"clang", "clang-22 $FLAGS -O2 -fstack-clash-protection $SOURCE -o app"},
        BuildVariant{"gcc", "gcc $FLAGS -O2 -fstack-clash-protection $SOURCE -o app"},
        BuildVariant{"gcc_small_static", "gcc $FLAGS -Os -static $SOURCE -o app"},
        BuildVariant{"clang_unoptimised", "clang-22 $FLAGS -O0 -fuse-ld=lld $SOURCE -o app"},
        BuildVariant{"mixed_frame_pointers",
                     "clang-22 $FLAGS -O2 -DPART=1 -fno-omit-frame-pointer -c $SOURCE -o part.o && "
                     "gcc $FLAGS -O2 -DPART=2 $SOURCE part.o -o app"},
        BuildVariant{"mixed_with_eh_frame",
                     "gcc $FLAGS -O2 -DPART=1 -c $SOURCE -o part.o && "
                     "clang-22 -O2 -DPART=2 -fno-omit-frame-pointer $SOURCE part.o -o app"}),
    get_variant_name);

class WithSharedMemoryChild : public StackRecording,
                              public ::testing::WithParamInterface<const char*> {};

TEST_P(WithSharedMemoryChild, StacksAreComplete) {
  build("spawner.c");
  record(fmt::format("./app {}", GetParam()), "-F 4000");
  expect_complete_stacks();
  EXPECT_GT(get_share_of_stacks("", ";main;start_child;"), 0.2) << read("folded");
  // "stack_ends" leaves out the samples in the kernel, which are those inside the system call.
  const std::string truncated_count =
      check("awk '/\\[missing callers/ {{ total += $NF }} END {{ print total + 0 }}' folded");
  EXPECT_LT(std::stod(truncated_count), stats["samples"].get<double>() * 0.05);
}

INSTANTIATE_TEST_SUITE_P(, WithSharedMemoryChild,
                         ::testing::Values("vfork", "clone", "posix_spawn"));

class WithThunks : public StackRecording, public ::testing::WithParamInterface<BuildVariant> {};

TEST_P(WithThunks, CallTargetsAreTheCalleesAndStacksAreComplete) {
  check("{} -O2 -g $PROGRAMS/targets/call_targets.c -o app", GetParam().command);
  record("./app");
  expect_complete_stacks();
  EXPECT_GT(get_share_of_stacks("call_target", ";main;call_target"), 0.99) << read("folded");
  const ContextCounts profile = counts();
  for (const char* caller : {" call_target", " tail_call_target"}) {
    EXPECT_NEAR(profile.share_of_calls("rare", "often", caller), 0.25, 0.05) << caller;
    EXPECT_NEAR((profile.calls_to("rare", caller) + profile.calls_to("often", caller)) /
                    profile.calls_to(caller + 1),
                1, 0.05)
        << caller;
  }
  EXPECT_FALSE(std::regex_search(read("flat"), std::regex(R"( \d+ __(llvm|x86)_)")))
      << read("flat");
}

INSTANTIATE_TEST_SUITE_P(
    , WithThunks,
    ::testing::Values(
        BuildVariant{"clang_lazy_plt",
                     "clang-22 -fpseudo-probe-for-profiling -mretpoline -fuse-ld=lld "
                     "-Wl,-z,retpolineplt"},
        BuildVariant{"clang_bound_plt",
                     "clang-22 -mretpoline -fno-asynchronous-unwind-tables -fuse-ld=lld "
                     "-Wl,-z,retpolineplt,-z,now"},
        BuildVariant{"gcc",
                     "gcc -fcf-protection=none -mindirect-branch=thunk -mfunction-return=thunk "
                     "-fno-plt"},
        BuildVariant{"gcc_inline",
                     "gcc -fcf-protection=none -mindirect-branch=thunk-inline "
                     "-mfunction-return=thunk-inline"}),
    get_variant_name);

using WithRetpolines = Recording;

TEST_F(WithRetpolines, ClangPromotesTheRealTargets) {
  for (const char* flag : {"-fpseudo-probe-for-profiling", "-fdebug-info-for-profiling"}) {
    SCOPED_TRACE(flag);
    const std::string compile =
        fmt::format("clang-22 -O2 -g -mretpoline {} $PROGRAMS/targets/call_targets.c", flag);
    check("{} -o app", compile);
    record("./app");
    const std::string code =
        check("{} -fprofile-sample-use=out/app.prof -S -emit-llvm -o -", compile);
    const std::regex promotion(R"(icmp eq ptr %\d+, @often.*\n.*!prof (!\d+))");
    int site_count = 0;
    for (std::sregex_iterator match(code.begin(), code.end(), promotion), end; match != end;
         ++match, ++site_count) {
      std::smatch weights;
      ASSERT_TRUE(std::regex_search(
          code, weights,
          std::regex(fmt::format(R"(\n{} = .*weights", i32 (\d+), i32 (\d+))", match->str(1)))));
      const double often_weight = std::stod(weights[1]), rare_weight = std::stod(weights[2]);
      EXPECT_NEAR(often_weight / (often_weight + rare_weight), 0.75, 0.05);
    }
    EXPECT_EQ(site_count, 2) << code;
  }
}

}  // namespace
}  // namespace forerun::testing
