#include "output/profile/smoothing.h"

#include <algorithm>

#include "base/hash_map.h"

namespace forerun {
namespace {

// A probe that was not seen counts for this many times less than one that was seen once.
constexpr double kUnseenPerSeen = 4;
// Nor is any rarer than this beside its function's hottest, as another workload may well run it.
// clang's count inference also takes minutes if small counts stand beside far larger ones.
constexpr uint64_t kMaxRatioInFunction = 50'000;
constexpr double kLargestForClang = 1U << 31;

// `profile`'s counts, with those of its inlinees, make one function's control flow in clang.
void for_each_part(ProfileNode& top, const Profile& profile, const auto& visit) {
  visit(top);
  if (!profile.has_contexts) for_each_sampled(top, visit);
}

uint64_t largest_count(const FunctionSamples& samples) {
  uint64_t largest = samples.head;
  for (const BodyCount& entry : samples.body()) largest = std::max(largest, entry.count);
  return largest;
}

void scale(Profile& profile, double factor) {
  for_each_sampled(*profile.root, [factor](ProfileNode& node) { node.samples()->scale(factor); });
}

}  // namespace

void smooth_counts(Profile& profile) {
  scale(profile, kUnseenPerSeen);
  fit_counts_to_clang(profile);
  for_each_sampled(*profile.root, [&](ProfileNode& top) {
    if (!profile.has_contexts && !top.is_base()) return;
    uint64_t largest = 0;
    for_each_part(top, profile, [&](const ProfileNode& node) {
      largest = std::max(largest, largest_count(*node.samples()));
    });
    const uint64_t least = std::max<uint64_t>(largest / kMaxRatioInFunction, 1);
    for_each_part(top, profile, [&](ProfileNode& node) {
      const uint64_t added = node.samples()->raise_counts_to(least);
      for (ProfileNode* outer = &node; outer != top.parent(); outer = outer->parent())
        outer->samples()->total += added;
    });
  });
}

double smoothing_factor_of(const Profile& profile) {
  uint64_t least = UINT64_MAX;
  for_each_sampled(*profile.root, [&](const ProfileNode& node) {
    for (const BodyCount& entry : node.samples()->body()) least = std::min(least, entry.count);
  });
  return (profile.uses_probes || profile.has_contexts) && least == 1 ? kUnseenPerSeen : 1;
}

void fit_counts_to_clang(Profile& profile) {
  // It adds up the contexts that it does not inline.
  HashMap<Name, double> sums;
  double largest = 0;
  for_each_sampled(*profile.root, [&](const ProfileNode& node) {
    const auto count = static_cast<double>(largest_count(*node.samples()));
    largest = std::max(largest, sums[node.function()] += count);
  });
  if (largest > kLargestForClang) scale(profile, kLargestForClang / largest);
}

}  // namespace forerun
