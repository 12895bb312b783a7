#include <algorithm>
#include <utility>

#include "output/profile/builders.h"
#include "output/profile/context_limits.h"
#include "output/profile/line_rules.h"

namespace forerun {
namespace {

// Whether the same chain of inlined calls leads to both instructions.
bool have_same_callers(const SourceInstruction& left, const SourceInstruction& right) {
  const InlineScope* first = &left.scope();
  const InlineScope* second = &right.scope();
  while (first != second && first->caller != kNoScope && second->caller != kNoScope) {
    if (first->call_site != second->call_site) return false;
    first = &left.part->scopes[index_of(first->caller)];
    second = &right.part->scopes[index_of(second->caller)];
    if (first->function != second->function) return false;
  }
  return first->caller == second->caller;
}

class EdgePlacer {
 public:
  EdgePlacer(const BuildJob& job, const SourceMap& source)
      : job_(job), source_(source), rules_(job.report.is_flow_sensitive), cursor_(job.root) {}

  void place(ContextId context) {
    const bool is_known = enter(context);
    for (const CountedEdge& range : job_.counts.ranges.in(context)) {
      if (is_known) {
        place_range(range);
      } else {
        job_.report.skipped[kCallerWithoutLines] += range.count;
      }
    }
    for (const CountedEdge& branch : job_.counts.branches.in(context)) {
      const SourceInstruction* from = is_known ? source_.covering(branch.from) : nullptr;
      edges.branches.push_back({branch, from != nullptr ? &node_for(*from) : &job_.root});
    }
  }

  PlacedEdges edges;

 private:
  bool enter(ContextId context) {
    callers_.clear();
    nodes_ = {};
    for (const ElfAddress end : return_addresses(job_.counts.contexts, context)) {
      const SourceInstruction* call = source_.covering(end - 1);
      if (call == nullptr) return false;
      rules_.append_frames(*call, callers_);
    }
    return true;
  }

  void place_range(const CountedEdge& range) {
    const std::span<const SourceInstruction> instructions = source_.starting_in(range.span());
    for (auto first = instructions.begin(); first != instructions.end();) {
      auto last = first;
      while (last + 1 != instructions.end() && have_same_callers(last[0], last[1])) ++last;
      edges.ranges.push_back({{first->address, last->address, range.count}, &node_for(*first)});
      first = last + 1;
    }
  }

  ProfileNode& node_for(const SourceInstruction& instruction) {
    ProfileNode*& node = nodes_[&instruction.scope()];
    if (node != nullptr) return *node;
    frames_ = callers_;
    rules_.append_frames(instruction, frames_);
    const Frame leaf = frames_.back();
    frames_.pop_back();
    limit_callers(frames_, job_.options.contexts);
    frames_.push_back(leaf);
    node = &cursor_.descend(frames_);
    node->ensure_samples().attributes |= instruction.scope().caller != kNoScope ? kWasInlined : 0;
    return *node;
  }

  const BuildJob& job_;
  const SourceMap& source_;
  LineRules rules_;
  TreeCursor cursor_;
  std::vector<Frame> callers_;
  std::vector<Frame> frames_;
  HashMap<const InlineScope*, ProfileNode*> nodes_;  // In the current context.
};

void count_ranges(const SourceMap& source, const LineRules& rules,
                  std::vector<PlacedEdges::Edge> ranges) {
  std::ranges::sort(ranges, {}, &PlacedEdges::Edge::node);
  std::vector<uint64_t> runs(source.all().size());
  std::vector<const SourceInstruction*> executed;
  for (auto range = ranges.begin(); range != ranges.end(); executed.clear()) {
    ProfileNode* node = range->node;
    for (; range != ranges.end() && range->node == node; ++range) {
      for (const SourceInstruction& instruction : source.starting_in(range->span())) {
        uint64_t& count = runs[source.position_of(instruction)];
        if (count == 0) executed.push_back(&instruction);
        count += range->count;
      }
    }
    FunctionSamples& samples = node->ensure_samples();
    for (const SourceInstruction* instruction : executed) {
      const uint64_t count = std::exchange(runs[source.position_of(*instruction)], 0);
      rules.count(samples, *instruction, count);
      samples.total += count;
    }
  }
}

// A callee that no branch was seen to enter, such as an inlined one, was still called.
void infer_calls(ProfileNode& node) {
  for (auto& [key, child] : node.children()) infer_calls(child);
  const FunctionSamples* samples = node.samples();
  if (samples == nullptr || samples->head > 0 || node.is_root() || node.is_base()) return;
  const uint64_t calls = samples->body().empty() ? 1 : samples->estimated_entries();
  node.parent()->ensure_samples().count_call(node.call_site(), node.function(), calls);
}

}  // namespace

PlacedEdges place_by_lines(const BuildJob& job, const SourceMap& source) {
  EdgePlacer placer(job, source);
  for (const ContextId context : job.counts.used_contexts()) placer.place(context);
  return std::move(placer.edges);
}

void build_contexts_from_lines(const BuildJob& job, const SourceMap& source, PlacedEdges edges) {
  const LineRules rules(job.report.is_flow_sensitive);
  count_ranges(source, rules, std::move(edges.ranges));
  for (const PlacedEdges::Edge& branch : edges.branches) {
    const Name callee = job.code.callee_at(branch.to);
    if (callee == nullptr) continue;
    Location site;
    const SourceInstruction* call = branch.node->is_root() ? nullptr : source.covering(branch.from);
    if (call != nullptr) {
      branch.node->ensure_samples().add_call(rules.unpack(call->location), callee, branch.count);
      site = call->location;  // llvm-profgen leaves this discriminator packed.
    }
    branch.node->child(site, callee).ensure_samples().head += branch.count;
  }
  infer_calls(job.root);
}

}  // namespace forerun
