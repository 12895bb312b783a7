#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "bpf/records.h"

namespace forerun {

// Why a sample gave no counts. The first ones are BPF's sample_loss.
enum class Loss : uint8_t {
  kRingFull = LOSS_RING_FULL,
  k32Bit,
  kTablesReset,
  kHidden,
  kUnreadableFile,
  kCodeWithoutFile,
  kProcessGone,
  kCount
};

// A cause's key in snapshots and JSON, and its words for people.
struct CauseName {
  std::string_view key;
  std::string_view words;
};
CauseName name_of(Loss cause);
CauseName name_of(trace_end cause);
CauseName name_of(stack_end cause);

// The CPU time that a command or process used, and how much of it the samples stand for.
struct CpuTimeCoverage {
  uint64_t used_ns = 0;  // Zero if it was not measured.
  uint64_t sampled_ns = 0;
};

// Samples of the branch event, and the defects in their hardware records.
struct BranchRecordCounts {
  uint64_t samples = 0;
  uint64_t empty_samples = 0;
  uint64_t truncated_stacks = 0;  // Taken too long after the newest branch to be its context.
  uint64_t repeated_entries = 0;
  uint64_t wrong_path_entries = 0;

  // Calls `visit(key, count)` for each, with its key in snapshots and JSON.
  void for_each_count(this auto& self, const auto& visit) {
    visit("samples", self.samples);
    visit("empty_samples", self.empty_samples);
    visit("truncated_stacks", self.truncated_stacks);
    visit("repeated_entries", self.repeated_entries);
    visit("wrong_path_entries", self.wrong_path_entries);
  }
};

// How a recording went.
struct Statistics {
  uint64_t samples = 0;  // Of the timer.
  uint64_t kernel_samples = 0;
  uint64_t traces = 0;
  uint64_t branches = 0;
  uint64_t instructions = 0;
  uint64_t table_resets = 0;
  uint64_t impossible_ranges = 0;  // Between hardware records that do not fit together.
  CpuTimeCoverage cpu_time;
  BranchRecordCounts branch_records;
  std::array<uint64_t, static_cast<size_t>(Loss::kCount)> losses{};
  std::array<uint64_t, TRACE_END_COUNT> trace_ends{};
  std::array<uint64_t, STACK_END_COUNT> stack_ends{};

  // Time in BPF, for the samples in user mode.
  uint64_t trace_ns = 0;
  uint64_t stack_ns = 0;
  std::array<uint64_t, 1000> samples_by_microsecond{};

  void add(const sample_header& sample);
  uint64_t user_samples() const { return samples - kernel_samples; }
  // Whether the samples miss more of the target's CPU time than chance explains.
  bool has_cpu_time_shortfall() const;
  uint64_t sample_ns_at_quantile(double quantile) const;
  // In the form that a snapshot keeps.
  std::map<std::string, uint64_t> counters() const;
  // The samples and the tallies by cause, back from that form.
  static Statistics from_counters(std::map<std::string, uint64_t> named);
};

// Calls `visit(name, count)` for each cause that occurred.
template <typename Cause, size_t N>
void for_each_cause(const std::array<uint64_t, N>& counts, const auto& visit) {
  for (size_t cause = 0; cause < N; ++cause) {
    if (counts[cause] != 0) visit(name_of(static_cast<Cause>(cause)), counts[cause]);
  }
}

}  // namespace forerun
