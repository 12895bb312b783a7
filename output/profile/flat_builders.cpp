#include <algorithm>

#include "output/profile/builders.h"
#include "output/profile/line_rules.h"

namespace forerun {
namespace {

// All of a function is known once a range starts in it: what no range covers is cold.
class CoveredFunctions {
 public:
  explicit CoveredFunctions(const BuildJob& job) : has_all_(job.options.fills_all_functions) {
    for (const CountedEdge& range : job.counts.ranges.all()) {
      const FunctionPart* part = job.code.functions().part_at(range.from);
      if (part != nullptr) names_.insert(part->function);
    }
  }

  bool has(const FunctionPart* part) const {
    return part != nullptr && (has_all_ || names_.contains(part->function));
  }

 private:
  bool has_all_;
  HashSet<Name> names_;
};

// The samples of `node`, after adding `count` to its total and to those of the nodes around it.
FunctionSamples& add_to_totals(ProfileNode& node, uint64_t count) {
  for (ProfileNode* outer = &node; !outer->is_root(); outer = outer->parent()) {
    outer->ensure_samples().total += count;
  }
  return *node.samples();
}

ProfileNode& node_for(const ProbeTable& probes, ScopeId id, ProfileNode& root) {
  const ProbeScope& scope = probes.scope(id);
  ProfileNode& caller = scope.call_probe == 0 ? root : node_for(probes, scope.caller, root);
  ProfileNode& node = caller.child({scope.call_probe, 0}, scope.function);
  node.ensure_samples().checksum = scope.checksum;
  return node;
}

}  // namespace

void build_flat_from_probes(const BuildJob& job) {
  const ProbeTable& probes = *job.code.probes();
  std::vector<uint64_t> hits(probes.size());
  for (const CountedEdge& range : job.counts.ranges.all()) {
    bool lacks_descriptor = false;
    for (const ProbeId id : probes.probes_in(range.span())) {
      hits[index_of(id)] += range.count;
      lacks_descriptor |= probes.scope(probes.probe(id).scope).function == nullptr;
    }
    if (lacks_descriptor) job.report.skipped[kNoDescriptor] += range.count;
  }

  const CoveredFunctions covered(job);
  for (const ProbeScope& scope : probes.scopes()) {
    if (scope.function == nullptr) continue;
    ProfileNode* node = nullptr;
    for (const Probe& probe : probes.probes_of(scope)) {
      const uint64_t count = hits[index_of(probes.id_of(probe))];
      if (count == 0 && !covered.has(job.code.functions().part_at(probe.address))) continue;
      if (node == nullptr) node = &node_for(probes, probe.scope, job.root);
      FunctionSamples& samples = add_to_totals(*node, count);
      samples.count_at(probe.location) += count;
      if (probe.is_entry()) samples.head += count;
    }
  }

  for (const CountedEdge& branch : job.counts.branches.all()) {
    const Name callee = job.code.callee_at(branch.to);
    const Probe* call = callee != nullptr ? probes.call_probe_at(branch.from) : nullptr;
    if (call == nullptr || probes.scope(call->scope).function == nullptr) continue;
    node_for(probes, call->scope, job.root)
        .samples()
        ->add_call({call->location.offset, 0}, callee, branch.count);
  }
}

void build_flat_from_lines(const BuildJob& job) {
  const SourceMap source(job.code.image(), job.code.functions(), job.options.threads);
  const LineRules rules(job.report.is_flow_sensitive);
  TreeCursor cursor(job.root);
  std::vector<Frame> frames;
  const auto node_of = [&](const SourceInstruction& instruction) -> ProfileNode& {
    frames.clear();
    rules.append_frames(instruction, frames);
    return cursor.descend(frames);
  };

  std::vector<uint64_t> runs(source.all().size());
  for (const CountedEdge& range : job.counts.ranges.all()) {
    for (const SourceInstruction& instruction : source.starting_in(range.span())) {
      runs[source.position_of(instruction)] += range.count;
    }
  }
  const CoveredFunctions covered(job);
  for (const SourceInstruction& instruction : source.all()) {
    const uint64_t count = runs[source.position_of(instruction)];
    if (count == 0 && !covered.has(instruction.part)) continue;
    rules.count(add_to_totals(node_of(instruction), count * instruction.length), instruction,
                count);
  }

  for (const CountedEdge& branch : job.counts.branches.all()) {
    const Name callee = job.code.callee_at(branch.to);
    if (callee == nullptr) continue;
    job.root.child({}, callee).ensure_samples().head += branch.count;
    if (const SourceInstruction* call = source.covering(branch.from)) {
      add_to_totals(node_of(*call), 0).add_call(rules.unpack(call->location), callee, branch.count);
    }
  }
}

}  // namespace forerun
