#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "output/estimate/basic_blocks.h"
#include "output/estimate/markov_chain.h"

namespace forerun {

// Where execution goes next from each basic block in each calling context, and how likely that is.
// The odds are those that traces showed in that context; failing that, in any context; failing
// that, those suggested by where the samples fell.
class FlowGraph {
 public:
  // One with no block is its context's exit, which leads back to the callers. The root's exit is
  // all code outside the binary, and leads to wherever that was seen to call in.
  struct State {
    ContextId context;
    std::optional<BlockId> block;
    double samples = 0;        // The weight of those that hit it.
    double traced_weight = 0;  // Of the traces that ran through it.
    bool was_seen = false;
  };

  struct Edge : Transition {
    // The target of the branch that this edge takes, if it takes one.
    std::optional<ElfAddress> branch_target;
    bool was_seen = false;
  };

  // It adds to `contexts`, which must start as a copy of those in `counts`.
  FlowGraph(const BasicBlocks& blocks, const SampledCounts& counts, ContextTrie& contexts);

  const std::vector<State>& states() const { return states_; }
  const std::vector<Edge>& edges() const { return edges_; }
  // Whether there is any sign, in any context, that the block runs.
  bool was_seen(BlockId block) const { return seen_blocks_[index_of(block)]; }

 private:
  // A way out of a block: a branch to an address, or falling through.
  struct Choice {
    std::optional<ElfAddress> target;
    double weight;
  };
  using Choices = std::vector<Choice>;
  using Arrivals = std::vector<std::pair<StateId, double>>;

  // The states of neighbouring blocks share an entry, since cache misses rule in a large graph.
  static constexpr size_t kStatesPerGroup = 8;
  static constexpr StateId kNoState{UINT32_MAX};
  struct StateGroup {
    StateGroup() { ids.fill(kNoState); }
    std::array<StateId, kStatesPerGroup> ids;
  };

  void observe(const SampledCounts& counts);
  void observe_choice(ContextId context, BlockId block, std::optional<ElfAddress> target,
                      double weight);
  void observe_samples(const SampledCounts& counts);
  std::vector<StateId> find_most_traced_states() const;

  StateId state_of(ContextId context, std::optional<BlockId> block);
  const State* find_state(ContextId context, BlockId block) const;
  bool was_seen_in(ContextId context, ElfAddress address) const;

  void connect_block(StateId from);
  void connect_exit(StateId from);
  double connect_landings(StateId from, ContextId context, double weight);
  const Arrivals* nearest_landings(ContextId context) const;
  Choices guess_choices(ContextId context, BlockId block);
  double density(ContextId context, std::optional<BlockId> block);
  StateId destination(ContextId context, BlockId block, const Choice& choice, bool was_seen);
  void normalise_edges_from(size_t first);

  const BasicBlocks& blocks_;
  ContextTrie& contexts_;
  std::vector<State> states_;
  std::vector<Edge> edges_;
  HashMap<uint64_t, StateGroup> state_ids_;

  std::vector<Choices> choices_;         // By state, for those that were seen.
  std::vector<Choices> pooled_choices_;  // By block, over all contexts.
  std::vector<double> pooled_samples_;   // By block.
  std::vector<bool> seen_blocks_;
  double sample_weight_ = 1;  // Of one sample.
  // The functions sampled in each context, and the calls that lead into it.
  HashMap<ContextId, Choices> callees_;
  HashMap<ContextId, std::vector<std::pair<ContextId, double>>> callers_;
  Arrivals foreign_entries_;
  HashMap<ContextId, Arrivals> landings_;
  HashSet<ElfAddress> returned_to_;
};

}  // namespace forerun
