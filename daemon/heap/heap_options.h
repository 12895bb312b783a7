#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace forerun {

struct HeapOptions {
  // The share of its time that allocator probes may cost each process. Zero forbids them.
  double overhead_budget = 0.05;
  // The mean bytes between samples. Each kind of probe has its own default.
  std::optional<uint64_t> sample_interval;
  // The shortest time between two windows on one process. Each costs forerun CPU time too.
  std::chrono::seconds min_pause{0};
  uint32_t max_live_objects = 1 << 18;
};

}  // namespace forerun
