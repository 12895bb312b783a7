#pragma once

#include <array>
#include <mutex>

#include "unwind/execution_counts.h"

namespace forerun {

// A sum that many threads add to at once. Adding is a third of an import's work, so one lock would
// leave all but three threads waiting.
class SharedCounts {
 public:
  // Leaves `counts` empty, with its capacity.
  void take(ExecutionCounts& counts);
  ExecutionCounts sum() &&;

 private:
  static constexpr size_t kShardBits = 6;
  using EdgeCounts = HashMap<ContextEdge, uint64_t>;
  struct Shard {
    std::mutex mutex;
    EdgeCounts edges;
  };
  using Shards = std::array<Shard, 1 << kShardBits>;

  static void take(EdgeCounts& edges, const std::vector<ContextId>& contexts, Shards& shards);
  static EdgeCounts join(Shards& shards);

  std::mutex contexts_mutex_;
  ExecutionCounts sum_;  // Only the contexts, until sum().
  Shards ranges_;
  Shards branches_;
};

}  // namespace forerun
