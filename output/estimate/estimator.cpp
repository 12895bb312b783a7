#include "output/estimate/estimator.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "output/estimate/flow_graph.h"

namespace forerun {
namespace {

// Where no trace has been, the odds are guesses, good only for filling in around each sample.
constexpr double kUntracedWalkInstructions = 16;
// A walk corrects the speed of code that execution enters and leaves within its length. The longer
// it is, the rarer the events that it depends on, so it may be longer with more evidence.
constexpr double kWalksPerTracedInstruction = 5e-4;
// Beyond this, what the graph gets wrong would outweigh what a longer walk corrects.
constexpr double kMaxWalkInstructions = 30'000;
// Traces that start in other binaries may run through code that no sample hit. So walks with the
// weight of this many samples start wherever traces ran, which matters only while samples are few.
constexpr double kSamplesSpreadOverTraces = 16;

double instructions_in(const BasicBlocks& blocks, const ExecutionCounts& counts) {
  std::vector<uint64_t> before{0};
  for (uint32_t index = 0; index < blocks.size(); ++index)
    before.push_back(before.back() + blocks[BlockId{index}].instructions);
  __uint128_t total = 0;
  for (const auto& [range, count] : counts.ranges) {
    const std::optional<BlockId> first = blocks.containing(range.from),
                                 last = blocks.containing(range.to);
    if (first && last && first <= last)
      total += __uint128_t{count} * (before[index_of(*last) + 1] - before[index_of(*first)]);
  }
  return static_cast<double>(total);
}

uint64_t rounded(double count, bool was_seen) {
  return std::max<uint64_t>(std::llround(count), was_seen ? 1 : 0);
}

// One method's samples of a binary.
class MethodEstimate {
 public:
  MethodEstimate(const BinaryCode& code, const Method& method, const SampledCounts& counts)
      : method_(method),
        counts_(counts),
        blocks_(code, counts),
        raw_instructions_(instructions_in(blocks_, counts.execution)) {}

  double cpu_ns() const { return static_cast<double>(counts_.cpu_ns); }

  // How many instructions its samples show.
  double evidence() const {
    const auto samples = static_cast<double>(counts_.samples);
    if (method_.source == SOURCE_NONE) return samples * kUntracedWalkInstructions;
    return counts_.weight != 0 ? raw_instructions_ * samples / static_cast<double>(counts_.weight)
                               : 0;
  }

  ExecutionCounts raw(double instructions) const {
    ExecutionCounts scaled = counts_.execution;
    const double scale = raw_instructions_ > 0 ? instructions / raw_instructions_ : 0;
    for (auto* table : {&scaled.ranges, &scaled.branches}) {
      for (auto& [edge, count] : *table) count = rounded(scale * static_cast<double>(count), true);
    }
    return scaled;
  }

  ExecutionCounts corrected(double instructions) const {
    // Hardware records are triggered by branches and all have one length: there is nothing to
    // correct.
    if (method_.source == SOURCE_LBR) return raw(instructions);
    ExecutionCounts result{counts_.execution.contexts};
    const FlowGraph graph(blocks_, counts_, result.contexts);
    const std::vector<double> visits = walk(graph, instructions);
    add_branches(graph, visits, result);
    add_ranges(graph, visits, result);
    return result;
  }

 private:
  double walk_length() const {
    if (method_.source == SOURCE_NONE) return kUntracedWalkInstructions;
    // A walk shorter than a trace would keep more of the timer's bias than the raw counts have.
    const double trace_length = evidence() / std::max(static_cast<double>(counts_.samples), 1.0);
    return std::clamp(std::max(evidence() * kWalksPerTracedInstruction, trace_length),
                      kUntracedWalkInstructions, kMaxWalkInstructions);
  }

  // The weight of the walks that start in each state.
  std::vector<double> get_start_weights(const FlowGraph& graph,
                                        std::span<const double> lengths) const {
    double traced_total = 0, sampled_total = 0;
    for (const auto& [state, length] : std::views::zip(graph.states(), lengths)) {
      traced_total += state.traced_weight * length;
      sampled_total += state.samples;
    }
    const double spread_weight = kSamplesSpreadOverTraces * sampled_total /
                                 std::max(static_cast<double>(counts_.samples), 1.0);
    const double scale = traced_total > 0 ? spread_weight / traced_total : 0;
    std::vector<double> weights;
    weights.reserve(lengths.size());
    for (const auto& [state, length] : std::views::zip(graph.states(), lengths))
      weights.push_back(state.samples + scale * state.traced_weight * length);
    return weights;
  }

  std::vector<double> walk(const FlowGraph& graph, double instructions) const {
    std::vector<double> lengths;
    lengths.reserve(graph.states().size());
    // An exit takes a little time too, so that no cycle goes on for ever.
    for (const FlowGraph::State& state : graph.states())
      lengths.push_back(state.block ? blocks_[*state.block].instructions : 0.01);
    std::vector<Transition> transitions(graph.edges().begin(), graph.edges().end());
    const double traced_length = walk_length();
    for (Transition& transition : transitions) {
      const std::optional<BlockId> block = graph.states()[index_of(transition.from)].block;
      const double mean_length =
          !block || graph.was_seen(*block) ? traced_length : kUntracedWalkInstructions;
      transition.probability *= std::exp(-lengths[index_of(transition.from)] / mean_length);
    }
    const MarkovChain chain(lengths.size(), std::move(transitions));

    // A walk that runs into a dead end counts for as much as one that does not.
    std::vector<double> starts = chain.expected_totals(lengths);
    for (auto [start, weight] : std::views::zip(starts, get_start_weights(graph, lengths)))
      start = weight / start;
    std::vector<double> visits = chain.visits(std::move(starts));
    const double total = std::inner_product(visits.begin(), visits.end(), lengths.begin(), 0.0);
    for (double& count : visits) count *= total > 0 ? instructions / total : 0;
    return visits;
  }

  void add_branches(const FlowGraph& graph, const std::vector<double>& visits,
                    ExecutionCounts& result) const {
    for (const FlowGraph::Edge& edge : graph.edges()) {
      const uint64_t count = rounded(visits[index_of(edge.from)] * edge.probability, edge.was_seen);
      if (!edge.branch_target || count == 0) continue;
      const FlowGraph::State& from = graph.states()[index_of(edge.from)];
      const ContextId context =
          from.block ? from.context : graph.states()[index_of(edge.to)].context;
      result.branches[{context, from.block ? blocks_[*from.block].last.address : kForeignAddress,
                       *edge.branch_target}] += count;
    }
  }

  // Joins blocks into ranges as far as execution falls through, since BOLT reads those edges from
  // them.
  void add_ranges(const FlowGraph& graph, const std::vector<double>& visits,
                  ExecutionCounts& result) const {
    struct BlockCount {
      ContextId context;
      BlockId block;
      uint64_t count;
      uint64_t falls_through;
    };
    std::vector<uint64_t> falls_through(visits.size());
    for (const FlowGraph::Edge& edge : graph.edges()) {
      if (!edge.branch_target)
        falls_through[index_of(edge.from)] =
            rounded(visits[index_of(edge.from)] * edge.probability, edge.was_seen);
    }
    std::vector<BlockCount> counts;
    for (size_t index = 0; index < visits.size(); ++index) {
      const FlowGraph::State& state = graph.states()[index];
      const uint64_t count = rounded(visits[index], state.was_seen);
      if (state.block && count > 0)
        counts.push_back({state.context, *state.block, count, falls_through[index]});
    }
    std::ranges::sort(
        counts, {}, [](const BlockCount& count) { return std::pair(count.context, count.block); });

    std::vector<std::pair<ElfAddress, uint64_t>> open;  // Where ranges began, and how many.
    uint64_t open_count = 0;
    for (auto here = counts.begin(); here != counts.end(); ++here) {
      if (here->count > open_count)
        open.emplace_back(blocks_[here->block].begin, here->count - open_count);
      const auto next = here + 1;
      const bool continues = next != counts.end() && next->context == here->context &&
                             blocks_.after(here->block) == next->block;
      open_count = continues ? std::min({here->falls_through, here->count, next->count}) : 0;
      for (uint64_t ending = here->count - open_count; ending > 0;) {
        const uint64_t closed = std::min(ending, open.back().second);
        result.ranges[{here->context, open.back().first, blocks_[here->block].last.address}] +=
            closed;
        ending -= closed;
        if ((open.back().second -= closed) == 0) open.pop_back();
      }
    }
  }

  Method method_;
  const SampledCounts& counts_;
  BasicBlocks blocks_;
  double raw_instructions_;
};

ExecutionCounts combine_methods(const BinaryCode& code, const BinarySamples& samples,
                                ExecutionCounts (MethodEstimate::*counts_of)(double) const) {
  std::vector<MethodEstimate> methods;
  double evidence = 0, cpu_ns = 0;
  for (const auto& [method, counts] : samples.by_method) {
    evidence += methods.emplace_back(code, method, counts).evidence();
    cpu_ns += methods.back().cpu_ns();
  }
  ExecutionCounts sum;
  for (const MethodEstimate& method : methods) {
    if (method.cpu_ns() == 0) continue;
    ExecutionCounts counts = (method.*counts_of)(evidence * method.cpu_ns() / cpu_ns);
    if (methods.size() == 1) return counts;
    sum.add(counts);
  }
  return sum;
}

}  // namespace

ExecutionCounts estimate_execution(const BinaryCode& code, const BinarySamples& samples) {
  return combine_methods(code, samples, &MethodEstimate::corrected);
}

ExecutionCounts raw_execution(const BinaryCode& code, const BinarySamples& samples) {
  return combine_methods(code, samples, &MethodEstimate::raw);
}

}  // namespace forerun
