#include "unwind/execution_counts.h"

namespace forerun {

std::vector<ContextId> ExecutionCounts::add(const ExecutionCounts& other) {
  std::vector<ContextId> here{kRootContext};
  here.reserve(other.contexts.size());
  while (here.size() < other.contexts.size()) {
    const auto there = next_id<ContextId>(here);
    here.push_back(contexts.enter(here[index_of(other.contexts.parent(there))],
                                  other.contexts.return_address(there)));
  }
  const auto add_edges = [&here](auto& sums, const auto& edges) {
    for (const auto& [edge, count] : edges) {
      sums[{here[index_of(edge.context)], edge.from, edge.to}] += count;
    }
  };
  add_edges(ranges, other.ranges);
  add_edges(branches, other.branches);
  return here;
}

}  // namespace forerun
