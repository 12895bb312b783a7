#include "output/estimate/markov_chain.h"

#include <gmock/gmock.h>

#include <numeric>
#include <random>

namespace forerun {
namespace {

// A solution is one that a further step of the walk does not change.
TEST(MarkovChain, SolvesRandomChainsInBothDirections) {
  constexpr uint32_t kStates = 300;
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    std::vector<Transition> transitions;
    std::vector<double> inputs;
    for (uint32_t from = 0; from < kStates; ++from) {
      const auto exits = static_cast<unsigned>(random() % 4);
      for (unsigned exit = 0; exit < exits; ++exit)
        transitions.push_back(
            {StateId{from}, static_cast<StateId>(random() % kStates), 0.999 / exits});
      inputs.push_back(static_cast<double>(1 + random() % 100));
    }
    const MarkovChain chain(kStates, transitions);
    const std::vector<double> visits = chain.visits(inputs), totals = chain.expected_totals(inputs);

    std::vector<double> next_visits = inputs, next_totals = inputs;
    for (const auto& [from, to, probability] : transitions) {
      next_visits[static_cast<size_t>(to)] += visits[static_cast<size_t>(from)] * probability;
      next_totals[static_cast<size_t>(from)] += totals[static_cast<size_t>(to)] * probability;
    }
    for (uint32_t state = 0; state < kStates; ++state) {
      ASSERT_NEAR(next_visits[state] / visits[state], 1, 0.01) << "seed " << seed;
      ASSERT_NEAR(next_totals[state] / totals[state], 1, 0.01) << "seed " << seed;
    }
  }
}

// Eliminating all of these would take 400 million links.
TEST(MarkovChain, SolvesADenseWeb) {
  constexpr uint32_t kStates = 20'000, kExits = 8;
  std::mt19937 random(1);
  std::vector<Transition> transitions;
  transitions.reserve(size_t{kStates} * kExits);
  for (uint32_t exit = 0; exit < kStates * kExits; ++exit)
    transitions.push_back(
        {StateId{exit / kExits}, static_cast<StateId>(random() % kStates), 0.9 / kExits});
  const MarkovChain chain(kStates, transitions);
  const std::vector<double> ones(kStates, 1), visits = chain.visits(ones);
  EXPECT_THAT(chain.expected_totals(ones), ::testing::Each(::testing::DoubleNear(10, 0.01)));
  EXPECT_NEAR(std::reduce(visits.begin(), visits.end()) / kStates, 10, 0.01);
}

}  // namespace
}  // namespace forerun
