// What BPF traces in the real kernel, and the counts that come of it.

#include <sstream>

#include "tests/live/recording.h"

namespace forerun::testing {
namespace {

using RunAhead = Recording;

// The taken branches of known_branches.c, as " from>to" for each.
std::string known_branches(int rounds) {
  std::string branches;
  for (uint8_t state = 0; rounds-- > 0;) {
    state = state * 5 + 1;
    if (state & 0x10) branches += " skip>skipped";
    branches += fmt::format(" dispatch>{0} {0}>dispatched repeat>run_rounds",
                            state & 0x40 ? "odd" : "even");
  }
  return branches;
}

// The dump's traces in that form, but for those that leave the labelled code.
std::vector<std::string> labelled_traces(const std::string& dump, const std::string& symbols) {
  std::map<uint32_t, std::string> labels;  // The dump keeps an address's low half.
  std::istringstream table(symbols);
  for (std::string address, kind, name; table >> address >> kind >> name;)
    labels[std::stoul(address, nullptr, 16)] = name;

  std::vector<std::string> traces;
  std::istringstream lines(dump);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(" 0x")) continue;
    std::string trace;
    std::istringstream records(line);
    for (std::string record; records >> record;) {
      const std::string& from = labels[std::stoul(record, nullptr, 16)];
      const std::string& to = labels[std::stoul(record.substr(record.find('/') + 1), nullptr, 16)];
      trace.insert(0, fmt::format(" {}>{}", from, to));
    }
    if (!trace.contains(" >")) traces.push_back(trace);
  }
  return traces;
}

TEST_F(RunAhead, TracesAreTheBranchesThatTheProgramTakes) {
  build("known_branches.c");
  // The branches are in assembly code, which no profile can hold.
  const CommandResult result = run("forerun record -o out --dump-traces dump -- ./app");
  ASSERT_EQ(result.status, 1);
  ASSERT_THAT(result.output, ::testing::HasSubstr("outside every known function"));
  const std::string two_periods = known_branches(512);
  size_t long_traces = 0;
  for (const std::string& trace : labelled_traces(read("dump"), check("nm --defined-only app"))) {
    ASSERT_NE(two_periods.find(trace), std::string::npos) << trace;
    long_traces += std::ranges::count(trace, '>') > 100;
  }
  EXPECT_GT(long_traces, 200);
}

TEST_F(RunAhead, AHotFunctionIsTracedWithinFiftySamples) {
  build("spin.c");
  record("./app 300");
  EXPECT_LE(count("trace_ends", "not_lifted"), 50);
  EXPECT_GT(count("trace_ends", "complete"), 200);
}

TEST_F(RunAhead, EachCallerKeepsItsOwnBranchRatioAndCallTargets) {
  build("two_callers.cpp");
  record("./app");
  const ContextCounts profile = counts();
  EXPECT_NEAR(profile.share_of_calls("on_true", "on_false", "hopeful"), 0.90, 0.05);
  EXPECT_NEAR(profile.share_of_calls("on_true", "on_false", "doubtful"), 0.20, 0.05);
  constexpr std::string_view kSquare = "_ZNK6Square4drawEv", kCircle = "_ZNK6Circle4drawEv";
  EXPECT_NEAR(profile.share_of_calls(kSquare, kCircle, "hopeful"), 0.75, 0.05);
  EXPECT_NEAR(profile.share_of_calls(kSquare, kCircle, "doubtful"), 0.25, 0.05);
}

TEST_F(RunAhead, ShortenedContextsKeepTheNearestCaller) {
  build("two_callers.cpp");
  record("./app");
  EXPECT_THAT(check("forerun export out --binary app -o short --max-rows 1"),
              ::testing::HasSubstr("shortened to a depth of 1"));
  const ContextCounts profile = counts("app", "--max-rows 1");
  EXPECT_EQ(profile.total("callee", "main"), 0);
  EXPECT_NEAR(profile.share_of_calls("on_true", "on_false", "hopeful"), 0.90, 0.05);
  EXPECT_NEAR(profile.share_of_calls("on_true", "on_false", "doubtful"), 0.20, 0.05);
}

TEST_F(RunAhead, StacksAloneGiveContextsAndCallTargets) {
  build("two_callers.cpp");
  record("./app", "--branches none -F 4000");
  EXPECT_EQ(stats["traces"], 0);
  const ContextCounts profile = counts();
  EXPECT_GT(profile.share_of_calls("on_true", "on_false", "hopeful"),
            profile.share_of_calls("on_true", "on_false", "doubtful"));
  for (const char* caller : {"hopeful", "doubtful"}) {
    EXPECT_GT(profile.total("callee", caller), 0) << caller;
    EXPECT_GT(profile.calls_to("_ZNK6Circle4drawEv", caller), 0) << caller;
  }
}

TEST_F(RunAhead, SamplesInTheKernelAreNotTraced) {
  build("awkward.cpp");
  record("./app system_calls");
  EXPECT_GT(stats["kernel_samples"], 30);
  EXPECT_EQ(stats["traces"].get<int>() + stats["kernel_samples"].get<int>(), stats["samples"]);
  EXPECT_GT(share("trace_ends", "system_call"), 0.5);
  const ContextCounts profile = counts();
  EXPECT_GT(profile.calls_to("always"), 0);
  EXPECT_EQ(profile.calls_to("never"), 0);
}

TEST_F(RunAhead, ADeviceMappingEndsTheTrace) {
  build("awkward.cpp");
  record("./app device_memory");
  EXPECT_GT(count("trace_ends", "device_memory"), 200);
  EXPECT_LT(count("trace_ends", "complete"), 10);  // In the dynamic loader.
}

TEST_F(RunAhead, ThePeriodDoesNotLockOntoPeriodicWork) {
  build("awkward.cpp");
  record("./app in_step_with_the_clock");
  const ContextCounts profile = counts();
  const double first = profile.total("first_half"), second = profile.total("second_half");
  EXPECT_NEAR(first / (first + second), 0.5, 0.15);
}

TEST_F(RunAhead, LongJumpsLandInTheirCallersContext) {
  build("awkward.cpp");
  record("./app long_jumps");
  const ContextCounts profile = counts();
  EXPECT_NEAR(profile.share_of_calls("before_leaving", "after_landing", "long_jumps"), 0.5, 0.05);
  EXPECT_EQ(profile.calls_to("never"), 0);
}

TEST_F(RunAhead, ExceptionsLandInTheirCallersContext) {
  build("awkward.cpp");
  record("./app exceptions", "-F 4000");
  const ContextCounts profile = counts();
  // Clang gives a catch block no probes, so its call is not in the profile, but its callee is.
  const double throw_count = profile.total("before_leaving");
  EXPECT_NEAR(throw_count / (throw_count + profile.total("after_landing")), 0.5, 0.08);
  // A sample taken while the unwinder rewrites the stack has no callers, rather than wrong ones.
  EXPECT_GT(profile.total("exceptions", "main:"), profile.total("exceptions") * 0.7);
  EXPECT_EQ(profile.total("exceptions", "exceptions:"), 0);
  EXPECT_EQ(profile.calls_to("never"), 0);
}

}  // namespace
}  // namespace forerun::testing
