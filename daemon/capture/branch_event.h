// The perf event that samples hardware branch records on each CPU model.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <functional>

namespace forerun {

enum class CpuVendor : uint8_t { kIntel, kAmd, kOther };

struct PmuFacts {
  CpuVendor vendor = CpuVendor::kOther;
  uint32_t family = 0;
  uint32_t model = 0;
  bool is_hybrid = false;  // An event then counts on only one kind of core.
  std::function<bool(const perf_event_attr&)> accepts;
};

PmuFacts inspect_pmu();

// Counts taken branches in user mode, and interrupts without skid. Throws, with the cause, if
// `pmu` has no such event. The caller sets the period.
perf_event_attr select_branch_event(const PmuFacts& pmu);

}  // namespace forerun
