#include "output/heap/densest_interval.h"

#include <cmath>

namespace forerun {
namespace {

constexpr uint64_t kShortestInterval = 64, kDefaultInterval = 512 << 10;
// A quarter of what the tables hold, since a heap's peak exceeds its mean.
constexpr double kMostLiveSamples = 1 << 16;
constexpr double kMostSamplesPerSecond = 10'000;

bool is_affordable(const Cohorts& cohorts, uint64_t interval, double recorded_seconds) {
  double samples = 0, lifetime_seconds = 0;
  for (const auto& [cohort, sums] : cohorts) {
    if (sums.amount.objects <= 0) continue;
    const double size = sums.amount.bytes / sums.amount.objects;
    const double chance = -std::expm1(-size / static_cast<double>(interval));
    samples += chance * sums.amount.objects;
    lifetime_seconds += chance * sums.lifetime_seconds;
  }
  return samples <= kMostSamplesPerSecond * recorded_seconds &&
         lifetime_seconds <= kMostLiveSamples * recorded_seconds;
}

}  // namespace

std::optional<uint64_t> densest_interval(const HeapProfile& profile,
                                         std::chrono::duration<double> recorded) {
  Cohorts cohorts;
  for (const auto& [context, totals] : profile.totals()) {
    add_cohorts(cohorts, totals.ended);
    add_cohorts(cohorts, totals.live);
  }
  if (cohorts.empty()) return std::nullopt;
  for (uint64_t interval = kShortestInterval; interval < kDefaultInterval; interval *= 2) {
    if (is_affordable(cohorts, interval, recorded.count())) return interval;
  }
  return std::nullopt;
}

}  // namespace forerun
