#include "output/profile/post_process.h"

#include <algorithm>

#include "output/profile/context_limits.h"
#include "output/profile/summary.h"

namespace forerun {
namespace {

void erase_children_if(ProfileNode& node, const auto& is_unwanted) {
  for (auto child = node.children().begin(); child != node.children().end();) {
    child = is_unwanted(child->second) ? node.children().erase(child) : std::next(child);
  }
}

uint64_t recompute_nested_total(ProfileNode& node) {
  uint64_t total = node.samples()->body_sum();
  for (auto& [key, inlinee] : node.children()) total += recompute_nested_total(inlinee);
  return node.samples()->total = total;
}

// Drops the contexts below `threshold`, or merges them into shorter ones.
void thin_cold_contexts(ProfileNode& root, uint64_t threshold, const ProfileOptions& options) {
  const bool merges = options.cold.merges.value_or(!options.pre_inliner.is_enabled);
  if (!merges && !options.cold.trims) return;
  // What the pre-inliner kept is wanted, however cold.
  const bool spares_inlinees = options.pre_inliner.is_enabled && !merges;
  ProfileNode merged;
  for_each_sampled(root, [&](ProfileNode& node) {
    if (node.samples()->total >= threshold || (spares_inlinees && !node.is_base())) return;
    const std::unique_ptr<FunctionSamples> cold = node.take_samples();
    if (!merges) return;
    std::vector<Frame> context = node.context();
    keep_innermost(context, static_cast<int>(options.cold.merged_depth));
    merged.descend(context).ensure_samples().add(*cold);
  });
  for_each_sampled(merged, [&](const ProfileNode& sum) {
    ProfileNode& node = root.descend(sum.context());
    if (!options.cold.trims || sum.samples()->total >= threshold || node.samples() != nullptr) {
      node.ensure_samples().add(*sum.samples());
    }
  });
}

void add_copy(const ProfileNode& from, ProfileNode& into) {
  if (into.samples() == nullptr) into.ensure_samples().attributes = from.samples()->attributes;
  into.samples()->add(*from.samples());
  for (const auto& [key, child] : from.children()) {
    add_copy(child, into.child(child.call_site(), child.function()));
  }
}

// Turns each context into an inlinee of its caller or, if the caller has no samples, adds it to its
// function's profile in `bases`.
void nest(ProfileNode& caller, ProfileNode& bases, bool copies_into_base) {
  for (auto next = caller.children().begin(); next != caller.children().end();) {
    ProfileNode& callee = next++->second;
    nest(callee, bases, copies_into_base);
    if (callee.samples() == nullptr) {
      callee.detach();
    } else if (caller.samples() == nullptr) {
      bases.adopt({}, callee.detach());
    } else {
      caller.samples()->total += callee.samples()->total;
      caller.samples()->remove_call(callee.call_site(), callee.function());
      if (!copies_into_base) continue;
      add_copy(callee, bases.child({}, callee.function()));
      callee.samples()->attributes |= kCopiedIntoBase;
    }
  }
}

bool is_ambiguous(const ProfileNode& node) { return is_ambiguous_name(node.function()->text); }

void remove_ambiguous_functions(Profile& profile) {
  if (profile.has_contexts) {
    for_each_sampled(*profile.root, [](ProfileNode& node) {
      if (is_ambiguous(node)) node.take_samples();
    });
    return;
  }
  erase_children_if(*profile.root, is_ambiguous);
  for_each_sampled(*profile.root, [](ProfileNode& node) { erase_children_if(node, is_ambiguous); });
}

void post_process_contexts(Profile& profile, const InliningFacts& facts,
                           const ProfileOptions& options) {
  const Summary summary(profile);
  if (options.pre_inliner.is_enabled) {
    pre_inline(*profile.root, summary, facts, options);
    profile.is_preinlined = true;
  }
  thin_cold_contexts(*profile.root, summary.hot_count(options.thresholds), options);
  if (should_nest(options, profile.uses_probes)) {
    auto bases = std::make_unique<ProfileNode>();
    nest(*profile.root, *bases, options.copies_into_base);
    profile.root = std::move(bases);
    profile.has_contexts = false;
  }
}

}  // namespace

bool is_ambiguous_name(std::string_view function) {
  return function.starts_with("__cxx_global_var_init") || function.starts_with("__tls_init");
}

void reconcile_counts(Profile& profile, const ProfileOptions& options) {
  if (!profile.has_contexts) {
    for (auto& [key, base] : profile.root->children()) {
      base.samples()->raise_counts_to_calls();
      if (options.recomputes_totals) recompute_nested_total(base);
    }
  } else if (!profile.uses_probes) {
    for_each_sampled(*profile.root, [&](ProfileNode& node) {
      if (options.recomputes_totals) node.samples()->total = node.samples()->body_sum();
      node.samples()->raise_counts_to_calls();
    });
  }
}

void post_process(Profile& profile, const InliningFacts& facts, const ProfileOptions& options) {
  if (profile.has_contexts) {
    post_process_contexts(profile, facts, options);
  } else if (options.cold.trims) {
    const uint64_t threshold = Summary(profile).cold_count(options.thresholds);
    erase_children_if(*profile.root,
                      [&](const ProfileNode& base) { return base.samples()->total < threshold; });
  }
  remove_ambiguous_functions(profile);
  if (options.marks_all_preinlined) {
    for_each_sampled(*profile.root,
                     [](ProfileNode& node) { node.samples()->attributes |= kShouldBeInlined; });
    profile.is_preinlined = true;
  }
}

}  // namespace forerun
