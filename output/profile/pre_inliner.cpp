#include "output/profile/pre_inliner.h"

#include <algorithm>
#include <deque>
#include <queue>
#include <tuple>

#include "output/profile/call_order.h"

namespace forerun {
namespace {

// Calls as hot as the counts that make up this share of the samples get the full size limit.
constexpr uint32_t kHottestCutoff = 100'000;
constexpr double kHottestSizeFactor = 100;

// clang inlines an indirect call's hot targets in order: the first, then those with this share.
constexpr double kPromotedShare = 0.25;
constexpr size_t kMaxPromoted = 3;

struct Candidate {
  ProfileNode* node;
  uint64_t calls;
  uint32_t size;

  // Free calls come first, then the hottest, then the smallest.
  auto priority() const {
    return std::tuple(size == 0, calls, -int64_t{size}, node->function()->guid);
  }
  bool operator<(const Candidate& other) const { return priority() < other.priority(); }
};

// Each function's contexts that have samples, shallowest first, followed as they move in the tree.
class ContextIndex {
 public:
  explicit ContextIndex(ProfileNode& root) {
    for (std::deque<ProfileNode*> pending{&root}; !pending.empty(); pending.pop_front()) {
      ProfileNode* node = pending.front();
      for (auto& [key, child] : node->children()) pending.push_back(&child);
      if (node->samples() == nullptr) continue;
      std::vector<ProfileNode*>& list = lists_[node->function()];
      positions_[node] = list.size();
      list.push_back(node);
    }
  }

  // Null for contexts that were merged away.
  const std::vector<ProfileNode*>& contexts_of(Name function) { return lists_[function]; }

  void move(const ProfileNode& from, ProfileNode* holder) {
    const size_t position = positions_.at(&from);
    lists_.at(from.function())[position] = holder;
    if (holder != nullptr) positions_[holder] = position;
  }

 private:
  HashMap<Name, std::vector<ProfileNode*>> lists_;
  HashMap<const ProfileNode*, size_t> positions_;
};

class PreInliner {
 public:
  PreInliner(ProfileNode& root, const Summary& summary, const InliningFacts& facts,
             const ProfileOptions& options)
      : root_(root),
        facts_(facts),
        options_(options.pre_inliner),
        nests_(should_nest(options, !facts.uses_lines)),
        cold_count_(summary.cold_count(options.thresholds)),
        hot_count_(summary.hot_count(options.thresholds)),
        hottest_count_(summary.min_count_at(kHottestCutoff)),
        index_(root) {}

  void run() {
    for (const Name function : top_down_order(root_, cold_count_, options_.sorts_cycles)) {
      merge_into_base(function);
      ProfileNode* base = root_.find_child({}, function);
      if (base != nullptr && base->samples() != nullptr) inline_into(*base);
    }
  }

 private:
  void merge_into_base(Name function) {
    const ProfileNode::SamplesObserver follow =
        [this](const ProfileNode& from, ProfileNode* holder) { index_.move(from, holder); };
    for (ProfileNode* context : index_.contexts_of(function)) {
      if (context == nullptr || context->is_base() || inlined_.contains(context)) continue;
      root_.adopt({}, context->detach(), follow);
    }
  }

  void inline_into(ProfileNode& base) {
    uint64_t size = size_of(base);
    const uint64_t budget =
        std::max<uint64_t>(std::min<uint64_t>(size * options_.growth_factor, options_.max_budget),
                           options_.min_budget);
    std::priority_queue<Candidate> candidates;
    const auto consider_calls_of = [&](ProfileNode& caller) {
      for (auto& [key, callee] : caller.children()) {
        if (callee.samples() != nullptr && can_inline(base, callee))
          candidates.push({&callee, call_count(callee), size_of(callee)});
      }
    };
    consider_calls_of(base);
    while (!candidates.empty() && size < budget) {
      const Candidate candidate = candidates.top();
      candidates.pop();
      if (!is_worth_inlining(candidate)) continue;
      inlined_.insert(candidate.node);
      candidate.node->samples()->attributes |= kShouldBeInlined;
      size += candidate.size;
      consider_calls_of(*candidate.node);
    }
  }

  bool can_inline(const ProfileNode& base, const ProfileNode& callee) const {
    if (options_.follows_clang && (callee.function() == base.function() || !is_promoted(callee)))
      return false;
    if (options_.follows_clang && facts_.uses_lines && !can_inline_by_lines(callee)) return false;
    return !facts_.scope || (callee.samples()->attributes & kWasInlined) != 0 ||
           facts_.scope->are_compiled_together(base.function(), callee.function());
  }

  bool can_inline_by_lines(const ProfileNode& callee) const {
    // Without a sampled call, the context follows a tail call or the PLT.
    const FunctionSamples& caller = *callee.parent()->samples();
    if (caller.calls_to(callee.call_site(), callee.function()) == 0) return false;
    // clang weighs a promoted target against the contexts that remain at its call site, and so
    // would give the other targets weight 0. Its later promotion pass reads the call targets.
    if (!nests_ && caller.calls_at(callee.call_site()).size() > 1) return false;
    // Only an earlier inlining shows that the callee is not `noinline`. See should_nest().
    return !nests_ || (callee.samples()->attributes & kWasInlined) != 0;
  }

  // A site's only target passes too, as the call is most likely direct.
  bool is_promoted(const ProfileNode& callee) const {
    const auto targets = callee.parent()->samples()->calls_at(callee.call_site());
    if (targets.size() < 2) return true;
    const uint64_t own = call_count(callee);
    double total = 0;
    size_t rank = 0;
    for (const CallCount& target : targets) {
      total += static_cast<double>(target.count);
      rank += target.count > own ? 1 : 0;
    }
    return own >= hot_count_ && (rank == 0 || (rank < kMaxPromoted &&
                                               static_cast<double>(own) >= kPromotedShare * total));
  }

  bool is_worth_inlining(const Candidate& candidate) const {
    const bool was_inlined = (candidate.node->samples()->attributes & kWasInlined) != 0;
    if (options_.replays_inlining) return was_inlined;
    if (candidate.calls <= cold_count_) return candidate.size < options_.cold_size;
    const double hotness =
        candidate.calls >= hottest_count_
            ? 1
            : static_cast<double>(candidate.calls - cold_count_) / (hottest_count_ - cold_count_);
    const auto limit = static_cast<uint64_t>(options_.hot_size * hotness * kHottestSizeFactor +
                                             options_.cold_size + 1);
    return candidate.size < limit * (was_inlined ? options_.factor_if_inlined_before : 1);
  }

  uint32_t size_of(const ProfileNode& node) const {
    return facts_.sizes ? facts_.sizes->size_of(node) : node.samples()->body().size();
  }

  ProfileNode& root_;
  const InliningFacts& facts_;
  const PreInlinerOptions& options_;
  bool nests_;
  uint64_t cold_count_;
  uint64_t hot_count_;
  uint64_t hottest_count_;
  ContextIndex index_;
  HashSet<const ProfileNode*> inlined_;
};

}  // namespace

void pre_inline(ProfileNode& root, const Summary& summary, const InliningFacts& facts,
                const ProfileOptions& options) {
  PreInliner(root, summary, facts, options).run();
}

}  // namespace forerun
