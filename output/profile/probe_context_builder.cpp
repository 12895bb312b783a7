#include <boost/container/flat_map.hpp>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "output/profile/builders.h"
#include "output/profile/context_limits.h"
#include "output/profile/merged_calls.h"
#include "output/profile/tail_calls.h"
#include "unwind/x86/instruction.h"

namespace forerun {
namespace {

constexpr uint64_t kLongestInstruction = 15;

// Ranges count block probes. Call probes count the branches that leave them, which is exact even
// where a call does not return.
class ProbeContextBuilder {
 public:
  explicit ProbeContextBuilder(const BuildJob& job)
      : job_(job), probes_(*job.code.probes()), cursor_(job.root), hits_(probes_.size()) {
    if (job.options.contexts.infers_tail_calls) {
      tail_calls_.emplace(job.code, job.counts.branches.all(), job.options.contexts.max_tail_calls);
    }
    if (job.options.contexts.restores_merged_calls) merged_calls_.emplace(job.code);
  }

  void add(ContextId context) {
    enter(context);
    add_ranges(job_.counts.ranges.in(context));
    for (const CountedEdge& branch : job_.counts.branches.in(context))
      add_branch(branch, job_.counts.ranges.in(context));
  }

 private:
  struct CallSite {
    Name function = nullptr;  // The one whose code holds the call.
    const Probe* probe = nullptr;
  };

  Name function_at(ElfAddress address) const {
    const FunctionPart* part = job_.code.functions().part_at(address);
    return part != nullptr ? part->function : nullptr;
  }

  const Probe* described(const Probe* probe) const {
    return probe != nullptr && probes_.scope(probe->scope).function != nullptr ? probe : nullptr;
  }

  CallSite call_before(ElfAddress end) {
    const auto [known, is_new] = call_sites_.try_emplace(end);
    CallSite& site = known->second;
    if (!is_new) return site;
    site.function = function_at(end - 1);
    for (const ProbeId id : probes_.probes_in({end - kLongestInstruction, end})) {
      const ElfAddress start = probes_.probe(id).address;
      const auto instruction = decode_instruction(job_.code.image().bytes_from(start), start);
      if (instruction && instruction->next() == end && site.probe == nullptr) {
        site.probe = described(probes_.call_probe_at(start));
      }
    }
    return site;
  }

  void append_call(const Probe* call, std::vector<Frame>& frames) const {
    if (call == nullptr) return frames.clear();
    probes_.append_callers(call->scope, frames);
    frames.push_back({probes_.scope(call->scope).function, {call->location.offset, 0}});
  }

  // Appends the frames that tail calls hid between the last call and `function`.
  void append_tail_calls(Name function, std::vector<Frame>& frames) {
    if (!tail_calls_ || !last_call_) return;
    for (const ElfAddress end : tail_calls_->between(*last_call_, function)) {
      append_call(call_before(end).probe, frames);
    }
  }

  void enter(ContextId context) {
    callers_.clear();
    last_call_.reset();
    nodes_.clear();
    is_cut_ = false;
    for (const ElfAddress end :
         limited_return_addresses(job_.counts.contexts, context, job_.options.contexts)) {
      const CallSite site = call_before(end);
      append_tail_calls(site.function, callers_);
      is_cut_ |= site.probe == nullptr && !callers_.empty();
      append_call(site.probe, callers_);
      last_call_ = end;
    }
  }

  ProfileNode& node_for(const Probe& probe) {
    ProfileNode*& node = nodes_[probe.scope];
    if (node != nullptr) return *node;
    const ProbeScope& scope = probes_.scope(probe.scope);
    frames_ = callers_;
    append_tail_calls(function_at(probe.address), frames_);
    probes_.append_callers(probe.scope, frames_);
    limit_callers(frames_, job_.options.contexts);
    frames_.push_back({scope.function});
    node = &cursor_.descend(frames_);
    FunctionSamples& samples = node->ensure_samples();
    samples.checksum = scope.checksum;
    if (scope.caller != kNoScope) samples.attributes |= kWasInlined;
    return *node;
  }

  void add_ranges(std::span<const CountedEdge> ranges) {
    hit_probes_.clear();
    for (const CountedEdge& range : ranges) {
      bool lacks_descriptor = false;
      for (const ProbeId id : probes_.probes_in(range.span())) {
        const Probe* probe = described(&probes_.probe(id));
        lacks_descriptor |= probe == nullptr;
        if (probe == nullptr || probe->is_call) continue;
        if (hits_[index_of(id)] == 0) hit_probes_.push_back(id);
        hits_[index_of(id)] += range.count;
      }
      if (lacks_descriptor) job_.report.skipped[kNoDescriptor] += range.count;
      if (is_cut_) job_.report.skipped[kCallWithoutProbe] += range.count;
    }
    std::ranges::sort(hit_probes_);
    for (const ProbeId id : hit_probes_) {
      if (hits_[index_of(id)] > 0) add_scope_of(probes_.probe(id));
    }
  }

  // Moves the hits of a whole scope to its node. Its other probes are then known to be cold.
  void add_scope_of(const Probe& hit) {
    const ProbeScope& scope = probes_.scope(hit.scope);
    ProfileNode& node = node_for(hit);
    FunctionSamples& samples = *node.samples();
    uint64_t entries = 0;
    body_.clear();
    for (const Probe& probe : probes_.probes_of(scope)) {
      const uint64_t count = std::exchange(hits_[index_of(probes_.id_of(probe))], 0);
      if (body_.empty() || body_.back().location != probe.location) {
        body_.push_back({probe.location});
      }
      body_.back().count += count;
      samples.total += count;
      if (probe.is_entry()) entries += count;
    }
    samples.add_counts(body_);
    samples.head += entries;

    // An inlined call leaves no branch, so its caller learns of it from the entries.
    if (entries == 0 || scope.caller == kNoScope || node.is_base()) return;
    FunctionSamples& caller = node.parent()->ensure_samples();
    caller.checksum = probes_.scope(scope.caller).checksum;
    caller.count_call(node.call_site(), node.function(), entries);
  }

  void add_branch(const CountedEdge& branch, std::span<const CountedEdge> ranges) {
    const auto [known, is_new] = call_probes_.try_emplace(branch.from);
    if (is_new) known->second = described(probes_.call_probe_at(branch.from));
    if (known->second != nullptr) {
      count_call(*known->second, branch.to, branch.count);
      return count_folded_calls(*known->second, branch);
    }
    if (!merged_calls_ || job_.code.callee_at(branch.to) == nullptr) return;
    const auto origins = merged_calls_->origins_of(branch.from);
    const std::vector<double> shares = shares_of(origins, ranges);
    for (size_t index = 0; index < origins.size(); ++index) {
      const uint64_t count = std::llround(shares[index] * static_cast<double>(branch.count));
      if (count > 0) count_call(origins[index].call, branch.to, count);
    }
  }

  // gold and mold keep the probes of every folded function, so one instruction has several.
  void count_folded_calls(const Probe& counted, const CountedEdge& branch) {
    if (job_.code.functions().aliases().empty()) return;
    for (const ProbeId id : probes_.probes_in({branch.from, branch.from + 1})) {
      const Probe* call = described(&probes_.probe(id));
      if (call != nullptr && call->is_call && get_root_scope(*call) != get_root_scope(counted))
        count_call(*call, branch.to, branch.count);
    }
  }

  ScopeId get_root_scope(const Probe& probe) const {
    ScopeId id = probe.scope;
    while (probes_.scope(id).caller != kNoScope) id = probes_.scope(id).caller;
    return id;
  }

  void count_call(const Probe& call, ElfAddress target, uint64_t count) {
    node_for(call).samples()->count_call({call.location.offset, 0}, job_.code.callee_at(target),
                                         count);
  }

  static std::vector<double> shares_of(std::span<const MergedCalls::Origin> origins,
                                       std::span<const CountedEdge> ranges) {
    std::vector<double> shares;
    double total = 0;
    for (const MergedCalls::Origin& origin : origins) {
      double runs = 0;
      for (const CountedEdge& range : ranges)
        runs += range.span().contains(origin.witness) ? static_cast<double>(range.count) : 0;
      total += shares.emplace_back(runs);
    }
    for (double& share : shares) share /= std::max(total, 1.0);
    return shares;
  }

  const BuildJob& job_;
  const ProbeTable& probes_;
  TreeCursor cursor_;
  std::optional<TailCallGraph> tail_calls_;
  std::optional<MergedCalls> merged_calls_;
  HashMap<ElfAddress, CallSite> call_sites_;       // By the address after the call.
  HashMap<ElfAddress, const Probe*> call_probes_;  // By the address of the call.

  // The context being added.
  std::vector<Frame> callers_;
  std::optional<ElfAddress> last_call_;
  bool is_cut_ = false;
  boost::container::flat_map<ScopeId, ProfileNode*> nodes_;
  std::vector<uint64_t> hits_;  // Per probe.
  std::vector<ProbeId> hit_probes_;

  // Kept only for their capacity.
  std::vector<Frame> frames_;
  std::vector<BodyCount> body_;
};

}  // namespace

void build_contexts_from_probes(const BuildJob& job) {
  ProbeContextBuilder builder(job);
  for (const ContextId context : job.counts.used_contexts()) builder.add(context);
}

}  // namespace forerun
