#include "daemon/service/cpu_budget.h"

#include <algorithm>
#include <cmath>

namespace forerun {
namespace {

using Seconds = CpuBudget::Seconds;

// The rest is a margin for what cannot be measured, such as the caches that a sample disturbs.
constexpr double kSamplingShare = 0.75;
constexpr double kProfileShare = 0.1;
constexpr double kWorkAheadShare = 0.3;  // Of sampling's.

// How much unused income each account keeps.
constexpr Seconds kSamplingSavings{10};
constexpr Seconds kProfileSavings{600};
// Debt is paid back over about this long, with at most this part of the income.
constexpr Seconds kRepayment{10};
constexpr double kMaxRepaymentShare = 0.75;
// More is forgiven, so that one costly file does not stop sampling for long.
constexpr Seconds kMaxDebt{120};

constexpr Seconds kFirstGuessPerSample{200e-6};
// The estimate of cost follows a rise faster than a fall.
constexpr Seconds kRiseTime{2};
constexpr Seconds kFallTime{6};
// A change of rate reopens the events, so small ones are not made.
constexpr double kMinChange = 0.1;

}  // namespace

CpuBudget::CpuBudget(Limits limits, size_t online_cpus)
    : limits_(limits),
      cpus_per_hz_(kFirstGuessPerSample.count() * static_cast<double>(online_cpus)),
      sampling_balance_(sampling_income() * kSamplingSavings),
      profile_balance_(profile_income() * kProfileSavings) {
  choose_frequency();
}

void CpuBudget::set_limits(Limits limits) {
  limits_ = limits;
  choose_frequency();
}

void CpuBudget::charge(const Costs& costs) {
  if (costs.elapsed.count() <= 0) return;
  sampling_balance_ = std::clamp(
      sampling_balance_ + sampling_income() * costs.elapsed - costs.sampling - costs.chores,
      -sampling_income() * kMaxDebt, sampling_income() * kSamplingSavings);
  profile_balance_ = std::min(profile_balance_ + profile_income() * costs.elapsed - costs.profiles,
                              profile_income() * kProfileSavings);

  const double observed = costs.sampling / costs.elapsed / frequency_hz_;
  const Seconds inertia = observed > cpus_per_hz_ ? kRiseTime : kFallTime;
  cpus_per_hz_ += (observed - cpus_per_hz_) * (1 - std::exp(-costs.elapsed / inertia));
  choose_frequency();
}

Seconds CpuBudget::time_to_work_ahead(Seconds period) const {
  if (sampling_balance_ < -sampling_income() * kRepayment / 2) return {};
  return std::max(kWorkAheadShare * sampling_income() * period, sampling_balance_ / 2);
}

double CpuBudget::sampling_income() const { return kSamplingShare * limits_.cpus; }
double CpuBudget::profile_income() const { return kProfileShare * limits_.cpus; }

void CpuBudget::choose_frequency() {
  const double repayment =
      std::clamp(-sampling_balance_ / kRepayment, 0.0, kMaxRepaymentShare * sampling_income());
  const double most = limits_.max_frequency_hz;
  const double fitting = std::clamp((sampling_income() - repayment) / cpus_per_hz_, 1.0, most);
  if (fitting == most || std::abs(fitting - frequency_hz_) > kMinChange * frequency_hz_)
    frequency_hz_ = static_cast<uint32_t>(fitting);
}

}  // namespace forerun
