#include "unwind/sampled_counts.h"

namespace forerun {
namespace {

void shorten_contexts(SampledCounts& counts, uint32_t max_depth) {
  if (counts.execution.contexts.max_depth() <= max_depth) return;
  SampledCounts shorter{{ContextTrie(max_depth)}};
  shorter.add(counts);
  counts = std::move(shorter);
}

}  // namespace

std::vector<ContextId> SampledCounts::add(const SampledCounts& other) {
  shorten_contexts(*this, other.execution.contexts.max_depth());
  std::vector<ContextId> contexts = execution.add(other.execution);
  const auto here = [&](ContextPoint point) {
    return ContextPoint{contexts[index_of(point.context)], point.address};
  };
  for (const auto& [point, count] : other.starts) starts[here(point)] += count;
  for (const auto& [end, count] : other.ends) ends[{here(end.point), end.cause}] += count;
  for (const auto& [point, count] : other.landings) landings[here(point)] += count;
  samples += other.samples;
  weight += other.weight;
  cpu_ns += other.cpu_ns;
  return contexts;
}

void SampledCounts::limit_rows(RowLimit limit) {
  for (const uint32_t depth : {16, 8, 6, 4, 3, 2, 1}) {
    const size_t rows =
        execution.contexts.size() + execution.ranges.size() + execution.branches.size();
    if (rows > limit.max_rows) shorten_contexts(*this, limit.prefers_long_contexts ? depth : 1);
  }
}

}  // namespace forerun
