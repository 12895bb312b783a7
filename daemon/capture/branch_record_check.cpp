#include "daemon/capture/branch_record_check.h"

#include <fmt/core.h>

namespace forerun {

bool can_check_branch_records(const Statistics& statistics) {
  // Both events aim at the same rate, but code that waits for memory takes far fewer branches.
  constexpr uint64_t kBranchSampleCount = 200, kTimerSampleCount = 1000;
  return statistics.branch_records.samples >= kBranchSampleCount ||
         (statistics.branch_records.samples == 0 && statistics.user_samples() >= kTimerSampleCount);
}

std::optional<std::string> find_branch_record_defect(const Statistics& statistics) {
  constexpr uint64_t kMinSampleCount = 20;
  const BranchRecordCounts& records = statistics.branch_records;
  if (records.samples == 0 && statistics.user_samples() >= kMinSampleCount) {
    return fmt::format(
        "the branch event gave no sample while the timer gave {}; the hypervisor may not count it, "
        "or another program may hold the counters",
        statistics.user_samples());
  }
  if (records.samples < kMinSampleCount) return std::nullopt;
  if (records.empty_samples > records.samples / 2)
    return fmt::format("{} of {} samples have no branch", records.empty_samples, records.samples);
  // System calls and interrupts leave a few gaps in sound records too.
  if (statistics.impossible_ranges > statistics.branches / 4) {
    return fmt::format("{} of {} branches cannot follow the previous one",
                       statistics.impossible_ranges, statistics.branches);
  }
  if (records.truncated_stacks > records.samples / 2) {
    return fmt::format("{} of {} stacks do not match their newest branch, because interrupts skid",
                       records.truncated_stacks, records.samples);
  }
  return std::nullopt;
}

}  // namespace forerun
