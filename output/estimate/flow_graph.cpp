#include "output/estimate/flow_graph.h"

#include <algorithm>

namespace forerun {
namespace {

// What a block without samples is credited with, in samples, so that no path is impossible.
constexpr double kUnsampledShare = 0.02;
// How much a context's guess leans on the other contexts.
constexpr double kPooledShare = 0.1;
// Throws and their landings are seen about equally often, give or take the luck of sampling.
constexpr double kMaxThrowsPerLanding = 2;
// Beyond this many, no more states are guessed than were seen, which bounds memory.
constexpr size_t kGuessesAlwaysAllowed = 100'000;

uint64_t state_key(ContextId context, std::optional<BlockId> block) {
  return index_of(context) << 32 | (block ? index_of(*block) : UINT32_MAX);
}

// Floating-point sums depend on their order, and the result must not depend on a hash table's.
template <typename Key>
std::vector<std::pair<Key, uint64_t>> sorted(const HashMap<Key, uint64_t>& table) {
  std::vector<std::pair<Key, uint64_t>> rows(table.begin(), table.end());
  std::ranges::sort(rows);
  return rows;
}

// The weight of the samples at `point` that have neither callers nor a trace, because they were the
// first in their code and its tables were not loaded yet.
uint64_t get_weight_before_tables(const SampledCounts& counts, ContextPoint point) {
  if (point.context != kRootContext) return 0;
  const auto start = counts.starts.find(point);
  const auto end = counts.ends.find({point, TRACE_NOT_LIFTED});
  if (start == counts.starts.end() || end == counts.ends.end()) return 0;
  return std::min(start->second, end->second);
}

void add_choice(auto& choices, std::optional<ElfAddress> target, double weight) {
  const auto known =
      std::ranges::find_if(choices, [&](const auto& choice) { return choice.target == target; });
  if (known == choices.end()) {
    choices.push_back({target, weight});
  } else {
    known->weight += weight;
  }
}

}  // namespace

FlowGraph::FlowGraph(const BasicBlocks& blocks, const SampledCounts& counts, ContextTrie& contexts)
    : blocks_(blocks),
      contexts_(contexts),
      pooled_choices_(blocks.size()),
      pooled_samples_(blocks.size()),
      seen_blocks_(blocks.size()) {
  observe(counts);
  observe_samples(counts);
  for (State& state : states_) {
    state.was_seen = true;
    seen_blocks_[index_of(*state.block)] = true;
  }
  choices_.resize(states_.size());
  const size_t most_states = states_.size() + std::max(states_.size(), kGuessesAlwaysAllowed);
  // Connecting a state may add more. So the last ones lie furthest from any that was seen, and
  // walks may as well end there.
  for (uint32_t index = 0; index < states_.size(); ++index) {
    if (index >= most_states && states_[index].block) continue;
    const size_t first = edges_.size();
    states_[index].block ? connect_block(StateId{index}) : connect_exit(StateId{index});
    normalise_edges_from(first);
  }
  // Solving needs the room.
  state_ids_ = decltype(state_ids_)();
  choices_ = decltype(choices_)();
  callees_ = decltype(callees_)();
  callers_ = decltype(callers_)();
}

void FlowGraph::observe(const SampledCounts& counts) {
  for (const auto& [range, count] : sorted(counts.execution.ranges)) {
    const std::optional<BlockId> last = blocks_.containing(range.to);
    std::optional<BlockId> block = blocks_.containing(range.from);
    if (!block || !last) continue;
    if (range.from == range.to &&
        count <= get_weight_before_tables(counts, {range.context, range.from}))
      continue;
    for (; block && *block < *last; block = blocks_.after(*block))
      observe_choice(range.context, *block, std::nullopt, count);
    state_of(range.context, last);
  }
  for (const auto& [branch, count] : sorted(counts.execution.branches)) {
    const bool enters = branch.from == kForeignAddress;
    const std::optional<BlockId> block = blocks_.containing(enters ? branch.to : branch.from);
    if (!block) continue;
    if (enters || blocks_[*block].last.flow == ControlFlow::kReturn) returned_to_.insert(branch.to);
    if (enters) {
      // A return from foreign code is already implied by the call.
      if (!blocks_.follows_call(*block))
        foreign_entries_.emplace_back(state_of(branch.context, block), count);
      continue;
    }
    observe_choice(branch.context, *block, branch.to, count);
    if (const Instruction& call = blocks_[*block].last; call.flow == ControlFlow::kCall) {
      callers_[contexts_.enter_collapsing_cycles(branch.context, call.next())].emplace_back(
          branch.context, count);
    }
  }
  for (const auto& [landing, count] : sorted(counts.landings)) {
    if (const std::optional<BlockId> block = blocks_.containing(landing.address))
      landings_[landing.context].emplace_back(state_of(landing.context, block), count);
  }
}

void FlowGraph::observe_choice(ContextId context, BlockId block, std::optional<ElfAddress> target,
                               double weight) {
  const size_t state = index_of(state_of(context, block));
  if (state >= choices_.size()) choices_.resize(state + 1);
  states_[state].traced_weight += weight;
  add_choice(choices_[state], target, weight);
  add_choice(pooled_choices_[index_of(block)], target, weight);
}

void FlowGraph::observe_samples(const SampledCounts& counts) {
  if (counts.samples != 0)
    sample_weight_ = static_cast<double>(counts.weight) / static_cast<double>(counts.samples);
  const std::vector<StateId> most_traced = find_most_traced_states();
  for (auto [start, weight] : sorted(counts.starts)) {
    const std::optional<BlockId> block = blocks_.containing(start.address);
    if (!block) continue;
    pooled_samples_[index_of(*block)] += weight;
    // In the root context, such a sample's walk would end at the first return, and put the weight
    // of a whole walk on a few instructions.
    if (const StateId traced = most_traced[index_of(*block)]; traced != kNoState) {
      const uint64_t moved_weight = get_weight_before_tables(counts, start);
      states_[index_of(traced)].samples += moved_weight;
      if ((weight -= moved_weight) == 0) continue;
    }
    states_[index_of(state_of(start.context, block))].samples += weight;
    add_choice(callees_[start.context], blocks_[blocks_[*block].function_entry].begin, weight);
  }
  // A call that was on a stack did happen, though no sample may have hit its block.
  for (uint32_t index = 1; index < contexts_.size(); ++index) {
    const std::optional<BlockId> after_call =
        blocks_.containing(contexts_.return_address(ContextId{index}));
    if (!after_call || !blocks_.follows_call(*after_call)) continue;
    const ContextId caller = contexts_.parent(ContextId{index});
    state_of(caller, static_cast<BlockId>(index_of(*after_call) - 1));
    add_choice(callees_[caller], blocks_[blocks_[*after_call].function_entry].begin,
               sample_weight_);
  }
}

// By block: its state with the greatest traced weight, or kNoState.
std::vector<StateId> FlowGraph::find_most_traced_states() const {
  std::vector<StateId> most_traced(blocks_.size(), kNoState);
  for (uint32_t index = 0; index < states_.size(); ++index) {
    StateId& best = most_traced[index_of(*states_[index].block)];
    if (states_[index].traced_weight >
        (best != kNoState ? states_[index_of(best)].traced_weight : 0))
      best = StateId{index};
  }
  return most_traced;
}

StateId FlowGraph::state_of(ContextId context, std::optional<BlockId> block) {
  const uint64_t key = state_key(context, block);
  StateId& id = state_ids_[key / kStatesPerGroup].ids[key % kStatesPerGroup];
  if (id == kNoState) {
    id = next_id<StateId>(states_);
    states_.push_back({context, block});
  }
  return id;
}

const FlowGraph::State* FlowGraph::find_state(ContextId context, BlockId block) const {
  const uint64_t key = state_key(context, block);
  const auto group = state_ids_.find(key / kStatesPerGroup);
  const StateId id =
      group != state_ids_.end() ? group->second.ids[key % kStatesPerGroup] : kNoState;
  return id != kNoState ? &states_[index_of(id)] : nullptr;
}

bool FlowGraph::was_seen_in(ContextId context, ElfAddress address) const {
  const std::optional<BlockId> block = blocks_.containing(address);
  const State* state = block ? find_state(context, *block) : nullptr;
  return state != nullptr && state->was_seen;
}

void FlowGraph::connect_block(StateId from) {
  const State state = states_[index_of(from)];
  const bool was_seen = state.was_seen && !choices_[index_of(from)].empty();
  for (const Choice& choice : was_seen ? std::move(choices_[index_of(from)])
                                       : guess_choices(state.context, *state.block)) {
    edges_.push_back(
        {{from, destination(state.context, *state.block, choice, was_seen), choice.weight},
         choice.target,
         was_seen});
  }
}

void FlowGraph::connect_exit(StateId from) {
  const ContextId context = states_[index_of(from)].context;
  if (context == kRootContext) {
    for (const auto& [entry, weight] : foreign_entries_) {
      edges_.push_back(
          {{from, entry, weight}, blocks_[*states_[index_of(entry)].block].begin, true});
    }
    return;
  }
  // With recursion collapsed, a context has several callers.
  auto& callers = callers_[context];
  if (std::ranges::none_of(
          callers, [&](const auto& caller) { return caller.first == contexts_.parent(context); })) {
    callers.emplace_back(contexts_.parent(context), sample_weight_);
  }
  const ElfAddress return_address = contexts_.return_address(context);
  for (auto [caller, weight] : callers) {
    if (!returned_to_.contains(return_address)) weight -= connect_landings(from, caller, weight);
    // Only a call that never returns ends its function.
    if (const std::optional<BlockId> block = blocks_.containing(return_address);
        weight > 0 && block && blocks_.follows_call(*block))
      edges_.push_back({{from, state_of(caller, block), weight}});
  }
}

// A call that was never seen to return may throw, or may only make a system call. So it is taken to
// throw no more often than the landings allow. Returns that part of `weight`.
double FlowGraph::connect_landings(StateId from, ContextId context, double weight) {
  const Arrivals* landings = nearest_landings(context);
  if (landings == nullptr) return 0;
  double total = 0;
  for (const auto& [state, count] : *landings) total += count;
  const double thrown = std::min(weight, kMaxThrowsPerLanding * total);
  for (const auto& [state, count] : *landings)
    edges_.push_back({{from, state, thrown * count / total}});
  return thrown;
}

const FlowGraph::Arrivals* FlowGraph::nearest_landings(ContextId context) const {
  for (; !landings_.empty(); context = contexts_.parent(context)) {
    if (const auto found = landings_.find(context); found != landings_.end()) return &found->second;
    if (context == kRootContext) break;
  }
  return nullptr;
}

FlowGraph::Choices FlowGraph::guess_choices(ContextId context, BlockId block) {
  const Instruction& last = blocks_[block].last;
  if (last.flow == ControlFlow::kReturn) {
    return {{context == kRootContext ? kForeignAddress : contexts_.return_address(context), 1}};
  }
  if (last.flow == ControlFlow::kCall && !last.target) {
    const auto sampled = callees_.find(contexts_.enter_collapsing_cycles(context, last.next()));
    if (sampled != callees_.end()) return sampled->second;
  }
  if (!pooled_choices_[index_of(block)].empty()) return pooled_choices_[index_of(block)];
  switch (last.flow) {
    case ControlFlow::kFallThrough:
      return {{std::nullopt, 1}};
    case ControlFlow::kConditionalJump:
      return {{std::nullopt, density(context, blocks_.after(block))},
              {last.target, density(context, blocks_.containing(*last.target))}};
    case ControlFlow::kTrap:
      return {};
    default:
      // An indirect jump within the function leads who knows where; one out of it will return.
      if (last.flow == ControlFlow::kJump && !last.target && blocks_[block].function_entry != block)
        return {};
      return {{last.target.value_or(kForeignAddress), 1}};
  }
}

// Samples per instruction, which grows with how often the block runs. A block that only makes a
// call has few samples but those of the mispredicted branch before it, which favour the rarer
// successor. So the callee's first block, which runs equally often, counts as part of it.
double FlowGraph::density(ContextId context, std::optional<BlockId> block) {
  if (!block) return kUnsampledShare * sample_weight_;
  const auto get_samples = [this](ContextId in_context, BlockId of_block) {
    const State* state = find_state(in_context, of_block);
    return state != nullptr ? state->samples : 0;
  };
  double samples = get_samples(context, *block) + kPooledShare * pooled_samples_[index_of(*block)] +
                   kUnsampledShare * sample_weight_;
  double instructions = blocks_[*block].instructions;
  if (const Instruction& last = blocks_[*block].last;
      last.flow == ControlFlow::kCall && last.target) {
    const std::optional<BlockId> callee = blocks_.containing(*last.target);
    if (callee && !blocks_[*callee].is_loop_header) {
      samples += get_samples(contexts_.enter_collapsing_cycles(context, last.next()), *callee);
      instructions += blocks_[*callee].instructions;
    }
  }
  return samples / instructions;
}

// Where the code is not known, the walk goes on as if the function had returned.
StateId FlowGraph::destination(ContextId context, BlockId block, const Choice& choice,
                               bool was_seen) {
  const Instruction& last = blocks_[block].last;
  if (!choice.target) return state_of(context, blocks_.after(block));
  const std::optional<BlockId> target = blocks_.containing(*choice.target);
  if (last.flow == ControlFlow::kCall) {
    // Entering every callee that might run would invent contexts without end, so step over those
    // that were not seen under this call.
    const ContextId callee = contexts_.enter_collapsing_cycles(context, last.next());
    const bool enters =
        target && (was_seen || (contexts_.parent(callee) == context && callees_.contains(callee)) ||
                   (contexts_.parent(callee) == context && was_seen_in(callee, *choice.target)));
    if (enters) return state_of(callee, target);
    if (was_seen) return state_of(callee, std::nullopt);
    const bool may_always_throw = !landings_.empty() && !pooled_choices_[index_of(block)].empty() &&
                                  !returned_to_.contains(last.next());
    return state_of(context, may_always_throw ? std::nullopt : blocks_.after(block));
  }
  if (last.flow == ControlFlow::kReturn)
    return state_of(context, context == kRootContext ? target : std::nullopt);
  // A jump whose target was not seen in this context is a long jump.
  ContextId landing = context;
  while (was_seen && target && landing != kRootContext && !was_seen_in(landing, *choice.target))
    landing = contexts_.parent(landing);
  return state_of(landing, target);
}

void FlowGraph::normalise_edges_from(size_t first) {
  const std::span<Edge> edges = std::span(edges_).subspan(first);
  double total = 0;
  for (const Edge& edge : edges) total += edge.probability;
  for (Edge& edge : edges) edge.probability = total > 0 ? edge.probability / total : 0;
}

}  // namespace forerun
