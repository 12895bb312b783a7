#include "daemon/import/shared_counts.h"

#include <utility>

namespace forerun {

void SharedCounts::take(ExecutionCounts& counts) {
  const ExecutionCounts own{std::exchange(counts.contexts, {})};
  std::unique_lock lock(contexts_mutex_);
  const std::vector<ContextId> contexts = sum_.add(own);
  lock.unlock();
  take(counts.ranges, contexts, ranges_);
  take(counts.branches, contexts, branches_);
}

ExecutionCounts SharedCounts::sum() && {
  sum_.ranges = join(ranges_);
  sum_.branches = join(branches_);
  return std::move(sum_);
}

void SharedCounts::take(EdgeCounts& edges, const std::vector<ContextId>& contexts, Shards& shards) {
  std::array<std::vector<std::pair<ContextEdge, uint64_t>>, 1 << kShardBits> by_shard;
  for (auto& part : by_shard) part.reserve(edges.size() / by_shard.size() * 5 / 4);
  for (const auto& [own, count] : edges) {
    const ContextEdge edge{contexts[index_of(own.context)], own.from, own.to};
    by_shard[hash_value(edge) >> (64 - kShardBits)].emplace_back(edge, count);
  }
  edges.clear();
  for (size_t index = 0; index < shards.size(); ++index) {
    const std::scoped_lock lock(shards[index].mutex);
    for (const auto& [edge, count] : by_shard[index]) shards[index].edges[edge] += count;
  }
}

SharedCounts::EdgeCounts SharedCounts::join(Shards& shards) {
  size_t size = 0;
  for (const Shard& shard : shards) size += shard.edges.size();
  EdgeCounts all;
  all.reserve(size);
  for (Shard& shard : shards) {
    const EdgeCounts part = std::move(shard.edges);
    all.insert(part.begin(), part.end());
  }
  return all;
}

}  // namespace forerun
