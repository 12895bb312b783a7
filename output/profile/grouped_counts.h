#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "unwind/execution_counts.h"

namespace forerun {

struct CountedEdge {
  ElfAddress from;
  ElfAddress to;
  uint64_t count = 0;

  // The starts of a range's instructions.
  AddressSpan span() const { return {from, to + 1}; }
};

// Edges in one flat array, with N+1 offsets for N contexts. The order within a context is
// arbitrary.
class EdgesByContext {
 public:
  EdgesByContext(HashMap<ContextEdge, uint64_t> edges, size_t context_count);

  std::span<const CountedEdge> all() const { return edges_; }
  std::span<const CountedEdge> in(ContextId context) const {
    return all().subspan(starts_[index_of(context)],
                         starts_[index_of(context) + 1] - starts_[index_of(context)]);
  }

 private:
  std::vector<CountedEdge> edges_;
  std::vector<size_t> starts_;
};

// ExecutionCounts as profile building reads them: without empty or reversed edges, and without
// branches that leave the binary. Those that enter it have no context.
struct GroupedCounts {
  GroupedCounts(ExecutionCounts counts, size_t context_count);

  // The contexts that have edges. Those with a common prefix are adjacent.
  std::vector<ContextId> used_contexts() const;
  // Sorted: where ranges start, and both ends of branches.
  std::vector<ElfAddress> executed_addresses() const;
  // Sorted: `executed`, and an address inside each call of each used context.
  std::vector<ElfAddress> with_callers(std::span<const ElfAddress> executed) const;

  ContextTrie contexts;
  EdgesByContext ranges;
  EdgesByContext branches;
};

}  // namespace forerun
