#include "daemon/capture/statistics.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/ids.h"

namespace forerun {

static_assert(index_of(Loss::kUnreadableFile) == LOSS_COUNT);

CauseName name_of(Loss cause) {
  constexpr CauseName kNames[] = {
      {"ring_full", "forerun fell behind"},
      {"32_bit", "in a 32-bit process"},
      {"tables_reset", "while full code tables were emptied"},
      {"other_pid_namespace", "outside forerun's PID namespace"},
      {"unreadable_file", "in a file that could not be read"},
      {"code_without_file", "in code without a file, such as a JIT's"},
      {"process_gone", "in a process that ended before its file was opened"}};
  static_assert(std::size(kNames) == index_of(Loss::kCount));
  return kNames[index_of(cause)];
}

CauseName name_of(trace_end cause) {
  constexpr CauseName kNames[] = {{},
                                  {"complete", "complete"},
                                  {"not_lifted", "at code not lifted yet"},
                                  {"unknown_condition", "at a branch on an unknown value"},
                                  {"unknown_target", "at a jump to an unknown address"},
                                  {"unknown_address", "at a store to an unknown address"},
                                  {"system_call", "at a system call"},
                                  {"unsupported", "at an unsupported instruction"},
                                  {"device_memory", "at device or secret memory"},
                                  {"fault", "at a fault"},
                                  {"foreign_code", "at code without a file"},
                                  {"memory_limit", "at the memory limit"},
                                  {"time_limit", "at the time limit"}};
  static_assert(std::size(kNames) == TRACE_END_COUNT);
  return kNames[cause];
}

CauseName name_of(stack_end cause) {
  constexpr CauseName kNames[] = {{},
                                  {"complete", "complete"},
                                  {"not_loaded", "at tables not loaded yet"},
                                  {"no_rule", "at code without unwind information"},
                                  {"unreadable", "at unreadable memory"},
                                  {"bad_frame", "at an invalid frame"},
                                  {"too_deep", "at the depth limit"}};
  static_assert(std::size(kNames) == STACK_END_COUNT);
  return kNames[cause];
}

void Statistics::add(const sample_header& sample) {
  const bool is_from_timer = (sample.flags & SAMPLE_ON_BRANCH_EVENT) == 0;
  ++(is_from_timer ? samples : branch_records.samples);
  if (sample.flags & SAMPLE_IN_KERNEL) {
    ++kernel_samples;
    return;
  }
  ++stack_ends.at(sample.stack_end);
  if (sample.trace_end != TRACE_RUNNING) ++trace_ends.at(sample.trace_end);
  if (sample.trace_end != TRACE_RUNNING || sample.branch_count > 0) ++traces;
  branches += sample.branch_count;
  if (!is_from_timer) {
    branch_records.empty_samples += sample.branch_count == 0 ? 1 : 0;
    return;
  }
  instructions += sample.instructions;
  trace_ns += sample.trace_ns;
  stack_ns += sample.stack_ns;
  ++samples_by_microsecond[std::min<size_t>((uint64_t{sample.trace_ns} + sample.stack_ns) / 1000,
                                            samples_by_microsecond.size() - 1)];
}

bool Statistics::has_cpu_time_shortfall() const {
  constexpr double kToleratedShare = 0.1, kStandardErrors = 3;
  constexpr uint64_t kMinUsedNs = 100'000'000;
  const auto sampled_ns = static_cast<double>(cpu_time.sampled_ns);
  const double error_ns = sampled_ns / std::sqrt(std::max<uint64_t>(samples, 1));
  return cpu_time.used_ns >= kMinUsedNs &&
         sampled_ns + kStandardErrors * error_ns < (1 - kToleratedShare) * cpu_time.used_ns;
}

uint64_t Statistics::sample_ns_at_quantile(double quantile) const {
  uint64_t seen = 0;
  size_t microseconds = 0;
  while (static_cast<double>(seen) < quantile * static_cast<double>(user_samples()))
    seen += samples_by_microsecond[microseconds++];
  return microseconds * 1000;
}

std::map<std::string, uint64_t> Statistics::counters() const {
  std::map<std::string, uint64_t> named{{"samples", samples},
                                        {"kernel_samples", kernel_samples},
                                        {"traces", traces},
                                        {"branches", branches},
                                        {"instructions", instructions},
                                        {"table_resets", table_resets},
                                        {"impossible_ranges", impossible_ranges}};
  if (cpu_time.used_ns != 0) {
    named["cpu_ns.used"] = cpu_time.used_ns;
    named["cpu_ns.sampled"] = cpu_time.sampled_ns;
  }
  branch_records.for_each_count([&](const std::string& key, uint64_t count) {
    if (count != 0) named["branch_records." + key] = count;
  });
  const auto under = [&named](const std::string& prefix) {
    return [&named, prefix](CauseName name, uint64_t count) {
      named[prefix + std::string(name.key)] = count;
    };
  };
  for_each_cause<Loss>(losses, under("lost."));
  for_each_cause<trace_end>(trace_ends, under("trace_ends."));
  for_each_cause<stack_end>(stack_ends, under("stack_ends."));
  return named;
}

Statistics Statistics::from_counters(std::map<std::string, uint64_t> named) {
  Statistics statistics{.samples = named["samples"],
                        .kernel_samples = named["kernel_samples"],
                        .impossible_ranges = named["impossible_ranges"],
                        .cpu_time = {named["cpu_ns.used"], named["cpu_ns.sampled"]}};
  statistics.branch_records.for_each_count(
      [&](const std::string& key, uint64_t& count) { count = named["branch_records." + key]; });
  const auto fill = [&named]<typename Cause>(std::span<uint64_t> counts, Cause,
                                             const std::string& prefix) {
    for (size_t cause = 0; cause < counts.size(); ++cause)
      counts[cause] = named[prefix + std::string(name_of(static_cast<Cause>(cause)).key)];
  };
  fill(statistics.losses, Loss{}, "lost.");
  fill(statistics.trace_ends, trace_end{}, "trace_ends.");
  fill(statistics.stack_ends, stack_end{}, "stack_ends.");
  return statistics;
}

}  // namespace forerun
