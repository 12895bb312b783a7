// Which perf event to sample with, and where branches come from.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <optional>
#include <string>

#include "daemon/capture/branch_event.h"
#include "snapshot/snapshot.h"

namespace forerun {

// Above this, the target would spend most of its time being sampled.
inline constexpr uint32_t kMaxFrequencyHz = 10'000;

// Time, as a trigger, is closer to even over instructions than over branches, so a trace of a fixed
// number of instructions has the least bias. It also has a steady cost.
inline constexpr uint32_t kInstructionsPerTrace = 1024;

struct SamplingRequest {
  std::optional<branch_source> source;  // Run-ahead if not set.
  uint32_t frequency_hz = 1000;
  std::optional<uint32_t> branches_per_trace;
  uint32_t instructions_per_trace = kInstructionsPerTrace;  // Unless branches are limited.
  bool timer_only = false;                                  // Forbids the CPU's counters.
};

struct SamplingPlan {
  Method method;
  // The timer. Whatever the method, it measures CPU time and heap accesses.
  perf_event_attr event{};
  std::optional<perf_event_attr> branch_event;  // For hardware branch records.
  uint64_t cpu_ns_per_sample = 0;
};

// Throws if the request insists on hardware that is absent.
SamplingPlan plan_sampling(const SamplingRequest& request, const PmuFacts& pmu);

// The same method at another rate.
SamplingPlan at_frequency(SamplingPlan plan, uint32_t frequency_hz);

// As the command line spells it.
std::string_view name_of(branch_source source);
// A phrase for people.
std::string describe(const Method& method);

}  // namespace forerun
