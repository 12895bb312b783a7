#pragma once

#include <cstdint>

#include "bpf/records.h"
#include "unwind/execution_counts.h"

namespace forerun {

struct ContextPoint {
  ContextId context;
  ElfAddress address;

  auto operator<=>(const ContextPoint&) const = default;
  friend size_t hash_value(const ContextPoint& point) {
    return hash_words(point.context, point.address.value);
  }
};

struct TraceEnd {
  ContextPoint point;  // The last instruction known to run.
  trace_end cause;

  auto operator<=>(const TraceEnd&) const = default;
  friend size_t hash_value(const TraceEnd& end) {
    return hash_words(hash_value(end.point), end.cause);
  }
};

struct RowLimit {
  size_t max_rows = SIZE_MAX;  // Contexts, ranges and branches.
  // Finding the longest contexts that fit takes several passes.
  bool prefers_long_contexts = true;
};

// All that sampling saw of one binary. These are raw sums of sample weights, which merge by
// addition; correcting them for the bias of sampling comes after merging.
struct SampledCounts {
  ExecutionCounts execution;
  HashMap<ContextPoint, uint64_t> starts;  // The sampled instructions.
  HashMap<TraceEnd, uint64_t> ends;
  HashMap<ContextPoint, uint64_t> landings;  // The targets of long jumps.

  // Of the samples that hit this binary.
  uint64_t samples = 0;
  uint64_t weight = 0;
  uint64_t cpu_ns = 0;

  // Returns, for each of the contexts of `other`, the matching one here.
  std::vector<ContextId> add(const SampledCounts& other);
  // Shortens all contexts to their innermost calls, until the rows are within the limit. Doing so
  // to partial sums as well does not change the result.
  void limit_rows(RowLimit limit);
};

}  // namespace forerun
