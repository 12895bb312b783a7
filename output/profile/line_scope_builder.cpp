#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "output/profile/builders.h"
#include "output/profile/context_limits.h"
#include "output/profile/line_rules.h"
#include "output/profile/tail_calls.h"
#include "unwind/x86/thunks.h"

namespace forerun {
namespace {

// The compiler gives line 0 to code that it merged from several lines. A count there would apply to
// every such instruction of the function.
bool has_line(const InlineScope& scope, Location location) {
  return location.offset != scope.locate(0, 0).offset;
}

class LineScopeBuilder {
 public:
  LineScopeBuilder(const BuildJob& job, const SourceMap& source)
      : job_(job),
        source_(source),
        rules_(job.report.is_flow_sensitive),
        cursor_(job.root),
        run_counts_(source.all().size()) {
    if (job.options.contexts.infers_tail_calls)
      tail_calls_.emplace(job.code, job.counts.branches.all(), job.options.contexts.max_tail_calls);
  }

  void add_context(ContextId context) {
    enter_context(context);
    count_ranges(job_.counts.ranges.in(context));
    for (const CountedEdge& branch : job_.counts.branches.in(context)) count_branch(branch);
    while (!pending_.empty()) {
      auto scope = pending_.extract(pending_.begin());
      add_scope(*scope.key().first, scope.key().second, scope.mapped());
    }
  }

 private:
  struct PartLayout {
    std::vector<FunctionSamples> zero_counts;  // By scope: each location that has code.
    bool has_discriminators = false;
  };

  // The instruction at `address`, if it has a location in the profile.
  const SourceInstruction* find_located(ElfAddress address) const {
    const SourceInstruction* instruction = source_.covering(address);
    return instruction != nullptr && has_first_line(*instruction->part) &&
                   has_line(instruction->scope(), instruction->location)
               ? instruction
               : nullptr;
  }

  // The context restarts after a call without a location.
  void append_call(ElfAddress return_address, std::vector<Frame>& frames) const {
    const SourceInstruction* call = find_located(return_address - 1);
    call != nullptr ? rules_.append_frames(*call, frames) : frames.clear();
  }

  void append_tail_calls(Name function, std::vector<Frame>& frames) {
    if (!tail_calls_ || !last_call_) return;
    for (const ElfAddress end : tail_calls_->between(*last_call_, function))
      append_call(end, frames);
  }

  void enter_context(ContextId context) {
    callers_.clear();
    last_call_.reset();
    is_truncated_ = false;
    for (const ElfAddress end :
         limited_return_addresses(job_.counts.contexts, context, job_.options.contexts)) {
      if (const FunctionPart* part = job_.code.functions().part_at(end - 1))
        append_tail_calls(part->function, callers_);
      const bool had_callers = !callers_.empty();
      append_call(end, callers_);
      is_truncated_ |= had_callers && callers_.empty();
      last_call_ = end;
    }
  }

  void count_ranges(std::span<const CountedEdge> ranges) {
    executed_.clear();
    for (const CountedEdge& range : ranges) {
      const std::span<const SourceInstruction> instructions = source_.starting_in(range.span());
      if (is_truncated_ && !instructions.empty())
        job_.report.skipped[kCallWithoutLine] += range.count;
      for (const SourceInstruction& instruction : instructions) {
        uint64_t& count = run_counts_[source_.position_of(instruction)];
        if (count == 0) executed_.push_back(&instruction);
        count += range.count;
      }
    }
    for (const SourceInstruction* instruction : executed_) {
      const uint64_t count = std::exchange(run_counts_[source_.position_of(*instruction)], 0);
      const FunctionPart& part = *instruction->part;
      if (!has_first_line(part)) continue;
      if (part.is_entry && instruction->address == part.span.begin)
        pending_[{&part, ScopeId{0}}].head = count;
      if (has_line(instruction->scope(), instruction->location))
        rules_.count(pending_[{&part, instruction->scope_id}], *instruction, count);
    }
  }

  void count_branch(const CountedEdge& branch) {
    const Name callee = job_.code.callee_at(branch.to);
    if (callee == nullptr) return;
    if (const FunctionPart* part = find_loop_to_entry(branch)) {
      if (const auto body = pending_.find({part, ScopeId{0}}); body != pending_.end())
        body->second.head -= std::min(body->second.head, branch.count);
    } else if (const SourceInstruction* call = find_located(branch.from)) {
      pending_[{call->part, call->scope_id}].add_call(rules_.unpack(call->location), callee,
                                                      branch.count);
    }
  }

  // The function whose first instruction heads a loop, if `branch` is that loop's back edge.
  const FunctionPart* find_loop_to_entry(const CountedEdge& branch) const {
    const FunctionPart* part = job_.code.functions().part_at(branch.to);
    if (!part->span.contains(branch.from)) return nullptr;
    const auto jump = decode_through_thunks(job_.code.image(), branch.from);
    return jump && jump->target && jump->flow != ControlFlow::kCall ? part : nullptr;
  }

  // Adds one scope's counts in the current context to the profile, and its entries to its caller.
  void add_scope(const FunctionPart& part, ScopeId id, FunctionSamples& samples) {
    const InlineScope& scope = part.scopes[index_of(id)];
    const PartLayout& layout = get_layout(part);
    // With discriminators, the calls at one location are copies of one call.
    if (layout.has_discriminators) samples.raise_counts_to_calls();
    samples.total = samples.body_sum();
    if (scope.caller != kNoScope) {
      samples.head = samples.estimated_entries();
      count_inlined_call(part, scope, samples.head);
    }

    frames_ = callers_;
    append_tail_calls(part.function, frames_);
    rules_.append_frames(part, id, {}, frames_);
    frames_.pop_back();
    limit_callers(frames_, job_.options.contexts);
    frames_.push_back({scope.function});
    FunctionSamples& sum = cursor_.descend(frames_).ensure_samples();
    // clang takes an absent line as unknown, and may route half of a branch's flow through it.
    sum.add_counts(layout.zero_counts[index_of(id)].body());
    sum.add(samples);
    if (scope.caller != kNoScope) sum.attributes |= kWasInlined;
  }

  void count_inlined_call(const FunctionPart& part, const InlineScope& callee, uint64_t entries) {
    FunctionSamples& caller = pending_[{&part, callee.caller}];
    if (!has_line(part.scopes[index_of(callee.caller)], callee.call_site)) return;
    const Location site = rules_.unpack(callee.call_site);
    caller.add_call(site, callee.function, entries);
    uint64_t& line_count = caller.count_at(site);
    line_count = std::max(line_count, entries);
  }

  const PartLayout& get_layout(const FunctionPart& part) {
    const auto [entry, is_new] = layouts_.try_emplace(&part);
    PartLayout& layout = entry->second;
    if (!is_new) return layout;
    layout.zero_counts.resize(part.scopes.size());
    const auto add_location = [&](ScopeId id, Location location) {
      layout.has_discriminators |= location.discriminator != 0;
      if (has_line(part.scopes[index_of(id)], location))
        layout.zero_counts[index_of(id)].count_at(rules_.unpack(location));
    };
    for (const SourceInstruction& instruction : source_.starting_in(part.span))
      add_location(instruction.scope_id, instruction.location);
    for (const InlineScope& scope : part.scopes) {
      if (scope.caller != kNoScope) add_location(scope.caller, scope.call_site);
    }
    return layout;
  }

  const BuildJob& job_;
  const SourceMap& source_;
  LineRules rules_;
  TreeCursor cursor_;
  std::optional<TailCallGraph> tail_calls_;
  HashMap<const FunctionPart*, PartLayout> layouts_;

  // The context being added.
  std::vector<Frame> callers_;
  std::optional<ElfAddress> last_call_;
  bool is_truncated_ = false;
  std::vector<uint64_t> run_counts_;  // Per instruction.
  std::vector<const SourceInstruction*> executed_;
  // Inlined scopes sort before their callers.
  std::map<std::pair<const FunctionPart*, ScopeId>, FunctionSamples, std::greater<>> pending_;

  std::vector<Frame> frames_;  // Kept only for its capacity.
};

}  // namespace

void build_contexts_from_line_scopes(const BuildJob& job, const SourceMap& source) {
  LineScopeBuilder builder(job, source);
  for (const ContextId context : job.counts.used_contexts()) builder.add_context(context);
}

}  // namespace forerun
