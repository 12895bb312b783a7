#include "output/profile/grouped_counts.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace forerun {
namespace {

using EdgeCounts = HashMap<ContextEdge, uint64_t>;

EdgeCounts usable_ranges(EdgeCounts ranges) {
  erase_if(ranges, [](const auto& range) {
    return range.second == 0 || range.first.to < range.first.from;
  });
  return ranges;
}

EdgeCounts usable_branches(EdgeCounts branches) {
  erase_if(branches, [](const auto& branch) {
    return branch.second == 0 || branch.first.to == kForeignAddress;
  });
  return branches;
}

ContextId group_of(const ContextEdge& edge) {
  return edge.from == kForeignAddress ? kRootContext : edge.context;
}

std::vector<ElfAddress> sorted(const HashSet<ElfAddress>& set) {
  std::vector<ElfAddress> addresses(set.begin(), set.end());
  std::ranges::sort(addresses);
  return addresses;
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): taking the table frees it early.
EdgesByContext::EdgesByContext(EdgeCounts edges, size_t context_count)
    : edges_(edges.size()), starts_(context_count + 1) {
  for (const auto& [edge, count] : edges) ++starts_[index_of(group_of(edge))];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  for (const auto& [edge, count] : edges) {
    edges_[--starts_[index_of(group_of(edge))]] = {edge.from, edge.to, count};
  }
}

GroupedCounts::GroupedCounts(ExecutionCounts counts, size_t context_count)
    : contexts(std::move(counts.contexts)),
      ranges(usable_ranges(std::move(counts.ranges)), context_count),
      branches(usable_branches(std::move(counts.branches)), context_count) {}

std::vector<ContextId> GroupedCounts::used_contexts() const {
  // A depth-first walk. No child is the root, so the root's id can end a list of siblings.
  std::vector<ContextId> first_child(contexts.size(), kRootContext);
  std::vector<ContextId> next_sibling(contexts.size(), kRootContext);
  for (uint32_t index = 1; index < contexts.size(); ++index) {
    const ContextId context{index};
    next_sibling[index] = std::exchange(first_child[index_of(contexts.parent(context))], context);
  }
  std::vector<ContextId> used;
  for (std::vector<ContextId> pending{kRootContext}; !pending.empty();) {
    const ContextId context = pending.back();
    pending.pop_back();
    if (!ranges.in(context).empty() || !branches.in(context).empty()) used.push_back(context);
    for (const ContextId next : {next_sibling[index_of(context)], first_child[index_of(context)]}) {
      if (next != kRootContext) pending.push_back(next);
    }
  }
  return used;
}

std::vector<ElfAddress> GroupedCounts::executed_addresses() const {
  HashSet<ElfAddress> addresses;
  for (const CountedEdge& range : ranges.all()) addresses.insert(range.from);
  for (const CountedEdge& branch : branches.all()) addresses.insert({branch.from, branch.to});
  return sorted(addresses);
}

std::vector<ElfAddress> GroupedCounts::with_callers(std::span<const ElfAddress> executed) const {
  HashSet<ElfAddress> addresses(executed.begin(), executed.end());
  std::vector<bool> is_seen(contexts.size());
  for (ContextId context : used_contexts()) {
    for (; context != kRootContext && !is_seen[index_of(context)];
         context = contexts.parent(context)) {
      is_seen[index_of(context)] = true;
      addresses.insert(contexts.return_address(context) - 1);
    }
  }
  return sorted(addresses);
}

}  // namespace forerun
