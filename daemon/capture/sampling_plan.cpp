#include "daemon/capture/sampling_plan.h"

#include "base/error.h"

namespace forerun {
namespace {

// Typical of one busy core. BRS needs a fixed period, so the rate is only approximate.
constexpr uint64_t kTakenBranchesPerSecond = 500'000'000;

// Programs repeat at round periods. A prime a little off the round number drifts through all the
// phases of such work.
uint64_t unround_period(uint64_t period) {
  const auto is_prime = [](uint64_t number) {
    for (uint64_t divisor = 2; divisor * divisor <= number; ++divisor) {
      if (number % divisor == 0) return false;
    }
    return true;
  };
  period += period * 1618 / 100'000;
  while (!is_prime(period)) ++period;
  return period;
}

}  // namespace

SamplingPlan plan_sampling(const SamplingRequest& request, const PmuFacts& pmu) {
  SamplingPlan plan{{request.source.value_or(SOURCE_RUN_AHEAD)}};
  plan.event.size = sizeof plan.event;
  plan.event.type = PERF_TYPE_SOFTWARE;
  plan.event.config = PERF_COUNT_SW_CPU_CLOCK;
  plan.event.exclude_hv = plan.event.exclude_idle = 1;
  if (plan.method.source == SOURCE_RUN_AHEAD) {
    plan.method.branch_limit = request.branches_per_trace.value_or(MAX_BRANCHES);
    plan.method.instruction_limit =
        request.branches_per_trace ? UINT32_MAX : request.instructions_per_trace;
  } else if (plan.method.source == SOURCE_LBR) {
    if (request.timer_only) fail("--branches lbr needs the CPU's counters, which --timer forbids");
    plan.method.trigger = Trigger::kTakenBranches;
    plan.branch_event = select_branch_event(pmu);
  }
  return at_frequency(plan, request.frequency_hz);
}

SamplingPlan at_frequency(SamplingPlan plan, uint32_t frequency_hz) {
  plan.event.sample_period = plan.cpu_ns_per_sample = unround_period(1'000'000'000 / frequency_hz);
  if (plan.branch_event)
    plan.branch_event->sample_period = unround_period(kTakenBranchesPerSecond / frequency_hz);
  return plan;
}

std::string_view name_of(branch_source source) {
  constexpr std::string_view kNames[] = {"none", "runahead", "lbr"};
  return kNames[source];
}

std::string describe(const Method& method) {
  constexpr std::string_view kSources[] = {"none (stacks only)", "run-ahead",
                                           "hardware branch records"};
  constexpr std::string_view kTriggers[] = {"a timer", "retired instructions", "taken branches"};
  return fmt::format("{}, triggered by {}", kSources[method.source],
                     kTriggers[index_of(method.trigger)]);
}

}  // namespace forerun
