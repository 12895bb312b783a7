#pragma once

#include <array>
#include <cstdint>

#include "output/profile/profile_tree.h"
#include "output/profile_options.h"

namespace forerun {

inline constexpr uint32_t kWholeCutoff = 1'000'000;
inline constexpr std::array<uint32_t, 16> kSummaryCutoffs{
    10'000,  100'000, 200'000, 300'000, 400'000, 500'000, 600'000, 700'000,
    800'000, 900'000, 950'000, 990'000, 999'000, 999'900, 999'990, 999'999};

// The distribution of a profile's counts, from which clang takes its hot and cold thresholds. A
// function's contexts count as one.
struct Summary {
  // The fewest, largest counts that add up to a cutoff's share of the total.
  struct Share {
    uint64_t min_count = 0;
    uint64_t counts = 0;
  };

  explicit Summary(const Profile& profile);

  uint64_t min_count_at(uint32_t cutoff) const;
  uint64_t hot_count(const ThresholdOptions& options) const;
  uint64_t cold_count(const ThresholdOptions& options) const;

  uint64_t total = 0;
  uint64_t max_count = 0;
  uint64_t max_head = 0;
  uint64_t counts = 0;
  uint64_t functions = 0;
  std::array<Share, kSummaryCutoffs.size()> shares;
};

// The mean count per entry in the least dense of the functions that make up `cutoff` of the
// samples.
double density_of(const Profile& profile, uint32_t cutoff);

}  // namespace forerun
