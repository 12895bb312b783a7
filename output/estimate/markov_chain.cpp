#include "output/estimate/markov_chain.h"

#include <boost/container/small_vector.hpp>

#include <algorithm>
#include <queue>
#include <utility>

#include "base/hash_map.h"
#include "base/ids.h"

namespace forerun {
namespace {

// Eliminating a state links all its predecessors to all its successors. It stops where the links
// would multiply, or where making them would take long.
constexpr size_t kLinksAlwaysAllowed = 500'000;
constexpr uint64_t kWorkAlwaysAllowed = 20'000'000, kWorkPerTransition = 2;
// The states that are left get as many steps as this many link visits pay for.
constexpr size_t kCoreWork = 200'000'000;
constexpr size_t kFewestCoreSteps = 32, kMostCoreSteps = 4096;

uint64_t pair_key(uint32_t from, uint32_t to) { return uint64_t{from} << 32 | to; }

}  // namespace

class MarkovChain::Eliminator {
 public:
  Eliminator(size_t state_count, std::span<const Transition> transitions) : states_(state_count) {
    probabilities_.reserve(transitions.size());
    for (const Transition& transition : transitions)
      link(index_of(transition.from), index_of(transition.to), transition.probability);
  }

  void run(MarkovChain& chain) {
    uint64_t work_left = kWorkAlwaysAllowed + kWorkPerTransition * probabilities_.size();
    // Most states are links in a chain or leaves, and need no queue.
    for (uint32_t state = 0; state < states_.size(); ++state) {
      if (cost(state) <= 2) eliminate(state, chain);
    }
    using Entry = std::pair<uint64_t, uint32_t>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
    for (uint32_t state = 0; state < states_.size(); ++state) {
      if (!states_[state].is_gone) queue.emplace(cost(state), state);
    }
    size_t fewest_links = probabilities_.size();
    while (!queue.empty()) {
      const auto [queued_cost, state] = queue.top();
      queue.pop();
      if (states_[state].is_gone || queued_cost != cost(state)) continue;
      fewest_links = std::min(fewest_links, probabilities_.size());
      if (queued_cost > work_left ||
          probabilities_.size() + queued_cost > fewest_links + kLinksAlwaysAllowed)
        return keep_core(chain);
      work_left -= queued_cost;
      eliminate(state, chain);
      for (const auto* neighbours : {&incoming_, &outgoing_}) {
        for (const auto& [neighbour, probability] : *neighbours)
          queue.emplace(cost(neighbour), neighbour);
      }
    }
  }

 private:
  using Neighbours = std::vector<std::pair<uint32_t, double>>;

  // The lists keep eliminated states; the degrees do not count them.
  struct State {
    boost::container::small_vector<uint32_t, 2> predecessors, successors;
    uint32_t in_degree = 0, out_degree = 0;
    double loop = 0;
    bool is_gone = false;
  };

  uint64_t cost(uint32_t state) const {
    return uint64_t{states_[state].in_degree} * states_[state].out_degree;
  }

  void link(uint32_t from, uint32_t to, double probability) {
    if (from == to) {
      states_[from].loop += probability;
      return;
    }
    const auto [entry, is_new] = probabilities_.try_emplace(pair_key(from, to), 0);
    entry->second += probability;
    if (!is_new) return;
    states_[from].successors.push_back(to);
    ++states_[from].out_degree;
    states_[to].predecessors.push_back(from);
    ++states_[to].in_degree;
  }

  double unlink(uint32_t from, uint32_t to) {
    const auto entry = probabilities_.find(pair_key(from, to));
    const double probability = entry->second;
    probabilities_.erase(entry);
    --states_[from].out_degree;
    --states_[to].in_degree;
    return probability;
  }

  void keep_core(MarkovChain& chain) {
    for (uint32_t state = 0; state < states_.size(); ++state) {
      if (states_[state].is_gone) continue;
      const size_t first = chain.links_.size();
      for (const uint32_t to : states_[state].successors) {
        if (!states_[to].is_gone)
          chain.links_.push_back({to, static_cast<float>(probabilities_.at(pair_key(state, to)))});
      }
      chain.core_.push_back(
          {state, 1 / (1 - states_[state].loop), first, first, chain.links_.size()});
    }
  }

  void eliminate(uint32_t state, MarkovChain& chain) {
    incoming_.clear();
    outgoing_.clear();
    for (const uint32_t from : states_[state].predecessors) {
      if (!states_[from].is_gone) incoming_.emplace_back(from, unlink(from, state));
    }
    for (const uint32_t to : states_[state].successors) {
      if (!states_[to].is_gone) outgoing_.emplace_back(to, unlink(state, to));
    }
    const double stays = 1 / (1 - states_[state].loop);
    states_[state] = {.is_gone = true};
    for (const auto& [from, enters] : incoming_) {
      for (const auto& [to, leaves] : outgoing_) link(from, to, enters * stays * leaves);
    }
    const size_t first = chain.links_.size();
    for (const auto* neighbours : {&incoming_, &outgoing_}) {
      for (const auto& [neighbour, probability] : *neighbours)
        chain.links_.push_back({neighbour, static_cast<float>(probability)});
    }
    chain.steps_.push_back({state, stays, first, first + incoming_.size(), chain.links_.size()});
  }

  std::vector<State> states_;
  HashMap<uint64_t, double> probabilities_;
  Neighbours incoming_, outgoing_;  // Of the state being eliminated.
};

MarkovChain::MarkovChain(size_t state_count, std::vector<Transition> transitions) {
  Eliminator eliminator(state_count, std::exchange(transitions, {}));
  steps_.reserve(state_count);
  eliminator.run(*this);
}

std::vector<double> MarkovChain::visits(std::vector<double> starts) const {
  return solve(std::move(starts), true);
}

std::vector<double> MarkovChain::expected_totals(std::vector<double> costs) const {
  return solve(std::move(costs), false);
}

std::span<const MarkovChain::Link> MarkovChain::links_of(const Step& step, bool outgoing) const {
  const Link* links = links_.data();
  return outgoing ? std::span(links + step.first_outgoing, links + step.end)
                  : std::span(links + step.first_incoming, links + step.first_outgoing);
}

// Both directions take the same number of steps, so that they describe the same walks.
void MarkovChain::walk_core(std::vector<double>& values, bool forward) const {
  const size_t link_count = core_.back().end - core_.front().first_outgoing + core_.size();
  const size_t step_count = std::clamp(kCoreWork / link_count, kFewestCoreSteps, kMostCoreSteps);
  std::vector<double> given(core_.size()), arriving(values.size());
  for (size_t index = 0; index < core_.size(); ++index) given[index] = values[core_[index].state];
  for (size_t step = 0; step < step_count; ++step) {
    for (size_t index = 0; index < core_.size(); ++index) {
      const Step& each = core_[index];
      values[each.state] = (given[index] + std::exchange(arriving[each.state], 0)) * each.stays;
    }
    for (const Step& each : core_) {
      for (const Link& link : links_of(each, true)) {
        arriving[forward ? link.state : each.state] +=
            values[forward ? each.state : link.state] * link.probability;
      }
    }
  }
}

// Hands each state's value on to those eliminated after it, then collects their answers in reverse.
std::vector<double> MarkovChain::solve(std::vector<double> values, bool forward) const {
  for (const Step& step : steps_) {
    for (const Link& link : links_of(step, forward))
      values[link.state] += values[step.state] * step.stays * link.probability;
  }
  if (!core_.empty()) walk_core(values, forward);
  for (size_t index = steps_.size(); index-- > 0;) {
    const Step& step = steps_[index];
    for (const Link& link : links_of(step, !forward))
      values[step.state] += values[link.state] * link.probability;
    values[step.state] *= step.stays;
  }
  return values;
}

}  // namespace forerun
