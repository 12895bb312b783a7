#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace forerun {

enum class StateId : uint32_t {};

struct Transition {
  StateId from;
  StateId to;
  double probability;
};

// A random walk that ends sooner or later: each state's probabilities sum to less than 1.
//
// Loops make iterative solvers crawl, so this one eliminates states, cheapest first. Control flow
// is sparse and nested, which keeps that close to linear. Where it is a dense web instead, a core
// of states remains. Walks mix fast in such a web, so they are cut short there.
class MarkovChain {
 public:
  MarkovChain(size_t state_count, std::vector<Transition> transitions);

  // How often each state is visited by walks of which `starts[s]` begin at s.
  std::vector<double> visits(std::vector<double> starts) const;
  // For each state, the expected sum of `costs` over a walk that begins there.
  std::vector<double> expected_totals(std::vector<double> costs) const;

 private:
  struct Link {
    uint32_t state;
    float probability;
  };
  // A state's links to the states that remained when it was eliminated.
  struct Step {
    uint32_t state;
    double stays;  // Expected visits per arrival, given its loops through eliminated states.
    size_t first_incoming;
    size_t first_outgoing;
    size_t end;
  };
  class Eliminator;

  std::span<const Link> links_of(const Step& step, bool outgoing) const;
  void walk_core(std::vector<double>& values, bool forward) const;
  std::vector<double> solve(std::vector<double> values, bool forward) const;

  std::vector<Step> steps_;
  std::vector<Step> core_;  // With only their outgoing links.
  std::vector<Link> links_;
};

}  // namespace forerun
