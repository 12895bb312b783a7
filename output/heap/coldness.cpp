#include "output/heap/coldness.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace forerun {
namespace {

constexpr double kUnknown = std::numeric_limits<double>::infinity();
// Beyond this share of a context's objects, the others no longer speak for the lost ones.
constexpr double kMostLost = 0.01;
// A vector's last buffer may be all that is sampled of its growth. If a context spans this many
// sampling intervals, the chance to miss as many bytes again is under 0.1%.
constexpr double kFewestIntervals = 7;

// Its bytes in sampling intervals, as its weights imply.
double intervals_in(const HeapAmount& amount) {
  const double chance = std::min(static_cast<double>(amount.samples) / amount.objects, 1.0);
  return -amount.objects * std::log1p(-chance);
}

// A sum of Poisson counts with weights. Its bound is that of a gamma distribution, after one more
// count of the largest weight (Fay and Feuer's method). For one weight and no counts, it is three.
class WeightedCounts {
 public:
  void add(double weight, double count) {
    sum_ += weight * count;
    variance_ += weight * weight * count;
    largest_weight_ = std::max(largest_weight_, weight);
  }

  double sum() const { return sum_; }
  double upper_bound() const {
    constexpr double kNormalQuantile = 1.645;
    const double mean = sum_ + largest_weight_;
    const double spread = (variance_ + largest_weight_ * largest_weight_) / (9 * mean * mean);
    return mean * std::pow(1 - spread + kNormalQuantile * std::sqrt(spread), 3);
  }

 private:
  double sum_ = 0;
  double variance_ = 0;
  double largest_weight_ = 0;
};

}  // namespace

HeapEvidence HeapEvidence::of(const HeapTotals& totals) {
  Cohorts cohorts = totals.ended;
  add_cohorts(cohorts, totals.live);
  CohortSums tracked;
  for (const auto& [cohort, sums] : cohorts) tracked += sums;

  // Live objects may be older than the snapshots that were selected.
  HeapEvidence evidence{.amount = tracked.amount, .density_bound = kUnknown};
  evidence.amount += totals.lost_track;
  if (totals.allocated.samples > evidence.amount.samples) evidence.amount = totals.allocated;
  if (tracked.amount.objects <= 0) return evidence;
  const double followed = tracked.amount.objects + totals.lost_track.objects;
  evidence.lifetime_seconds = tracked.lifetime_seconds / followed;
  evidence.is_tracked = totals.lost_track.objects <= kMostLost * followed;

  WeightedCounts density;
  bool is_bounded = evidence.is_tracked;
  double intervals = 0;
  for (const auto& [cohort, sums] : cohorts) {
    intervals += intervals_in(sums.amount);
    if (sums.exposure <= 0 || sums.max_weight <= 0) {
      is_bounded = false;
      continue;
    }
    const double share = sums.amount.objects / tracked.amount.objects;
    density.add(share * sums.max_weight * kFastestAccessesPerSecond / sums.exposure,
                sums.hits / sums.max_weight);
  }
  is_bounded &= intervals >= kFewestIntervals;
  evidence.density = density.sum();
  if (const double bound = density.upper_bound(); is_bounded && std::isfinite(bound))
    evidence.density_bound = bound;
  return evidence;
}

Coldness HeapEvidence::coldness(std::chrono::duration<double> cold_lifetime) const {
  if (!is_tracked) return Coldness::kUntracked;
  if (lifetime_seconds < cold_lifetime.count()) return Coldness::kShortLived;
  if (density_bound < kColdDensity) return Coldness::kCold;
  return density < kColdDensity ? Coldness::kUndecided : Coldness::kBusy;
}

}  // namespace forerun
