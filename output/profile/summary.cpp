#include "output/profile/summary.h"

#include <algorithm>
#include <functional>

#include "base/hash_map.h"

namespace forerun {
namespace {

void collect_nested_counts(const ProfileNode& node, std::vector<uint64_t>& counts) {
  for (const BodyCount& entry : node.samples()->body()) counts.push_back(entry.count);
  for (const auto& [key, inlinee] : node.children()) {
    const bool is_counted_in_base = (inlinee.samples()->attributes & kCopiedIntoBase) != 0;
    if (!is_counted_in_base) collect_nested_counts(inlinee, counts);
  }
}

}  // namespace

Summary::Summary(const Profile& profile) {
  std::vector<uint64_t> all;
  const auto add_function = [this](const FunctionSamples& samples) {
    ++functions;
    max_head = std::max(max_head, samples.head);
  };
  if (profile.has_contexts) {
    HashMap<Name, FunctionSamples> merged;
    for_each_sampled(*profile.root, [&](const ProfileNode& node) {
      FunctionSamples& sum = merged[node.function()];
      sum.head += node.samples()->head;
      sum.add_counts(node.samples()->body());
    });
    for (const auto& [name, samples] : merged) {
      add_function(samples);
      for (const BodyCount& entry : samples.body()) all.push_back(entry.count);
    }
  } else {
    for (const auto& [key, base] : profile.root->children()) {
      add_function(*base.samples());
      collect_nested_counts(base, all);
    }
  }
  counts = all.size();
  std::erase(all, 0);
  std::ranges::sort(all, std::greater());
  for (const uint64_t count : all) total += count;
  if (!all.empty()) max_count = all.front();

  Share share;
  uint64_t sum = 0;
  for (size_t index = 0; index < shares.size(); ++index) {
    const uint64_t cutoff = kSummaryCutoffs[index];
    const uint64_t wanted =
        total / kWholeCutoff * cutoff + total % kWholeCutoff * cutoff / kWholeCutoff;
    // Equal counts are in or out together.
    while (share.counts < all.size() && (sum < wanted || all[share.counts] == share.min_count)) {
      share.min_count = all[share.counts++];
      sum += share.min_count;
    }
    shares[index] = share;
  }
}

uint64_t Summary::min_count_at(uint32_t cutoff) const {
  if (cutoff == 0) return UINT64_MAX;
  const auto* const found =
      std::ranges::lower_bound(kSummaryCutoffs, std::min(cutoff, kSummaryCutoffs.back()));
  return shares[found - kSummaryCutoffs.begin()].min_count;
}

uint64_t Summary::hot_count(const ThresholdOptions& options) const {
  return options.hot_count.value_or(min_count_at(options.hot_cutoff));
}

uint64_t Summary::cold_count(const ThresholdOptions& options) const {
  return options.cold_count.value_or(min_count_at(options.cold_cutoff));
}

double density_of(const Profile& profile, uint32_t cutoff) {
  std::vector<std::pair<double, uint64_t>> densities;  // With their samples.
  uint64_t total = 0;
  for (const ProfileNode* function : top_level_profiles(profile)) {
    uint64_t sum = 0;
    size_t entries = 0;
    const auto add_body = [&](const ProfileNode& node) {
      sum += node.samples()->body_sum();
      entries += node.samples()->body().size();
    };
    add_body(*function);
    if (!profile.has_contexts) for_each_sampled(*function, add_body);
    if (entries > 0) densities.emplace_back(static_cast<double>(sum) / entries, sum);
    total += sum;
  }

  std::ranges::sort(densities, std::greater());
  double lowest = 0;
  double missing = static_cast<double>(total) * cutoff / kWholeCutoff;
  for (const auto& [density, samples] : densities) {
    if (missing <= 0) break;
    lowest = density;
    missing -= samples;
  }
  return lowest;
}

}  // namespace forerun
