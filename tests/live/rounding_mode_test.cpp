// BPF sees MXCSR only as it was at the last context switch.

#include "tests/live/recording.h"

namespace forerun::testing {
namespace {

class RoundingMode : public Recording {};

TEST_F(RoundingMode, NoBranchIsPredictedWithAStaleMode) {
  for (const std::string_view flags :
       {"-DSET_MODE=fesetround", "-DSET_MODE=set_mxcsr", "-DSET_MODE=fesetround -static"}) {
    SCOPED_TRACE(flags);
    build("rounding_modes.c", fmt::format("-o app -lm {}", flags));
    record("./app");
    const ContextCounts calls = counts("app", "--raw-counts");
    EXPECT_GT(calls.calls_to("rounded_up", "upward_loop"), 0);
    EXPECT_EQ(calls.calls_to("to_nearest", "upward_loop"), 0);
    EXPECT_EQ(calls.calls_to("rounded_up", "nearest_loop"), 0);
  }
}

TEST_F(RoundingMode, AProgramThatKeepsTheDefaultKeepsItsLongTraces) {
  check("clang-22 -O2 -g -fpseudo-probe-for-profiling -c $PROGRAMS/targets/rounding_modes.c");
  // -ffast-math links code that sets flush-to-zero, and libm's sin() contains ldmxcsr.
  for (const std::string_view flags : {"", "-ffast-math", "-static -u sin"}) {
    check("clang++-22 rounding_modes.o -o app {}", flags);
    record("./app");
    // A trace that starts after the loads has unknown operands. With an unknown mode, all do.
    EXPECT_LT(share("trace_ends", "unknown_condition"), 0.75) << flags;
  }
}

}  // namespace
}  // namespace forerun::testing
