#include "daemon/capture/sampling_plan.h"

#include <gmock/gmock.h>
#include <linux/capability.h>

#include "base/error.h"
#include "daemon/capture/host.h"

namespace forerun {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

PmuFacts make_intel_pmu(uint32_t model, unsigned max_precision = 3) {
  return {CpuVendor::kIntel, 6, model, false,
          [=](const perf_event_attr& event) { return event.precise_ip <= max_precision; }};
}

perf_event_attr plan_branch_event(const PmuFacts& pmu) {
  return plan_sampling({.source = SOURCE_LBR, .frequency_hz = kMaxFrequencyHz}, pmu)
      .branch_event.value();
}

constexpr uint32_t kSkylake = 0x55;

TEST(SamplingPlan, DefaultsToRunAheadOnTheTimerEvenWithBranchRecords) {
  for (const SamplingRequest request : {SamplingRequest{}, {.source = SOURCE_NONE}}) {
    const SamplingPlan plan = plan_sampling(request, make_intel_pmu(kSkylake));
    EXPECT_EQ(plan.method.source, request.source.value_or(SOURCE_RUN_AHEAD));
    EXPECT_EQ(plan.method.trigger, Trigger::kTimer);
    EXPECT_EQ(plan.event.type, PERF_TYPE_SOFTWARE);
    EXPECT_FALSE(plan.branch_event);
  }
}

TEST(SamplingPlan, BranchRecordsAreTriggeredPreciselyByTakenBranchesInUserMode) {
  const perf_event_attr event = plan_branch_event(make_intel_pmu(kSkylake));
  EXPECT_EQ(event.type, PERF_TYPE_RAW);
  EXPECT_EQ(event.branch_sample_type, PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER);
  EXPECT_TRUE(event.exclude_kernel);
  EXPECT_TRUE(event.exclude_guest);
  EXPECT_EQ(event.wakeup_events, 1);
  EXPECT_EQ(event.precise_ip, 3);
  EXPECT_EQ(plan_branch_event(make_intel_pmu(kSkylake, 2)).precise_ip, 2);
}

TEST(SamplingPlan, BranchRecordsHaveATimerThatIncludesTheKernel) {
  const SamplingPlan plan = plan_sampling({.source = SOURCE_LBR}, make_intel_pmu(kSkylake));
  EXPECT_EQ(plan.event.config, PERF_COUNT_SW_CPU_CLOCK);
  EXPECT_FALSE(plan.event.exclude_kernel);
  EXPECT_NEAR(at_frequency(plan, 100).branch_event->sample_period,
              10.0 * plan.branch_event->sample_period, 1e4);
}

TEST(SamplingPlan, TheIntelEventDependsOnTheModel) {
  for (const auto& [model, config] :
       {std::pair(0x2a, 0x20c4), {0xad, 0x20c4}, {0xaf, 0xc0c4}, {0xbe, 0xc0c4}, {0xdd, 0xfbc4}})
    EXPECT_EQ(plan_branch_event(make_intel_pmu(model)).config, config) << model;
}

// The conditions are those of amd_brs_hw_config() in the kernel.
TEST(SamplingPlan, TheEventForAmdSuitsBranchSampling) {
  const perf_event_attr event = plan_branch_event(
      {CpuVendor::kAmd, 0x19, 1, false, [](const perf_event_attr&) { return true; }});
  EXPECT_EQ(event.config, 0xc4);
  EXPECT_FALSE(event.freq);
  EXPECT_EQ(event.precise_ip, 0);
  EXPECT_TRUE(event.exclude_guest);
  EXPECT_GT(event.sample_period, 16);
  EXPECT_EQ(event.branch_sample_type & ~PERF_SAMPLE_BRANCH_PLM_ALL, PERF_SAMPLE_BRANCH_ANY);
}

TEST(SamplingPlan, NamesWhyBranchRecordsAreUnavailable) {
  PmuFacts hybrid = make_intel_pmu(0xcc), hidden = make_intel_pmu(kSkylake);
  hybrid.is_hybrid = true;
  hidden.accepts = [](const perf_event_attr&) { return false; };
  for (const auto& [pmu, cause] : {std::pair(hybrid, "hybrid"),
                                   {hidden, "virtual machines"},
                                   {make_intel_pmu(0x57), "model 0x57"},
                                   {make_intel_pmu(kSkylake, 1), "precise sampling"}}) {
    EXPECT_THAT([&] { plan_branch_event(pmu); },
                ThrowsMessage<Error>(AllOf(HasSubstr(cause), HasSubstr("--branches runahead"))));
  }
  EXPECT_THAT(
      [] { plan_sampling({.source = SOURCE_LBR, .timer_only = true}, make_intel_pmu(kSkylake)); },
      ThrowsMessage<Error>(HasSubstr("--timer")));
}

TEST(SamplingPlan, TheTimerDriftsAgainstRoundPeriods) {
  const uint64_t period = plan_sampling({}, {}).event.sample_period;
  EXPECT_NEAR(period, 1'000'000, 30'000);
  // A hundred samples pass through every phase of work that repeats each millisecond.
  EXPECT_GT(period % 1'000'000 * 100, 1'000'000);
}

TEST(Host, NamesEachProblem) {
  constexpr uint64_t kEnough = uint64_t{1} << CAP_BPF | uint64_t{1} << CAP_PERFMON;
  for (const char* release : {"6.1.36", "6.1.158-178.amzn2023", "6.4.0", "6.12.3", "10.0.0"})
    EXPECT_THAT(host_problems({release, true, kEnough}), IsEmpty());
  for (const char* release : {"6.1.4", "6.1.27", "6.2.0-39-generic", "6.3.9"})
    EXPECT_THAT(host_problems({release, true, kEnough}), ElementsAre(HasSubstr("deadlock")));
  EXPECT_THAT(host_problems({"5.15.0-91-generic", false, 0}),
              ElementsAre(HasSubstr("6.1 or later"), HasSubstr("CONFIG_DEBUG_INFO_BTF"),
                          HasSubstr("as root")));
}

}  // namespace
}  // namespace forerun
