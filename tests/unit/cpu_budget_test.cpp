#include "daemon/service/cpu_budget.h"

#include <gtest/gtest.h>

namespace forerun::testing {
namespace {

using namespace std::chrono_literals;
using Seconds = CpuBudget::Seconds;

constexpr double kCpus = 16;
constexpr CpuBudget::Limits kLimits{.cpus = 0.005 * kCpus, .max_frequency_hz = 100};

// Returns the share of the allowance that was spent.
double simulate(CpuBudget& budget, Seconds length, double busy_cpus, Seconds per_sample) {
  constexpr Seconds kTick = 2s;
  Seconds spent{};
  for (Seconds time{}; time < length; time += kTick) {
    const Seconds cost = per_sample * busy_cpus * budget.frequency_hz() * kTick.count() +
                         budget.time_to_work_ahead(kTick) / 10;
    budget.charge({.elapsed = kTick, .sampling = cost});
    spent += cost;
  }
  return spent / length / kLimits.cpus;
}

TEST(CpuBudget, IsUsedButNotExceeded) {
  for (const Seconds per_sample : {60us, 200us, 2000us}) {
    CpuBudget budget(kLimits, kCpus);
    const double spent = simulate(budget, 5min, kCpus, per_sample);
    EXPECT_GT(spent, 0.6) << per_sample.count();
    EXPECT_LT(spent, 1) << per_sample.count();
  }
}

TEST(CpuBudget, HoldsWhenLoadComesInBursts) {
  CpuBudget budget(kLimits, kCpus);
  double spent = 0;
  for (int burst = 0; burst < 10; ++burst)
    spent += simulate(budget, 10s, 0.1, 300us) + simulate(budget, 10s, kCpus, 300us);
  EXPECT_LT(spent / 20, 1);
}

TEST(CpuBudget, TheRateRecoversFromOneCostlyFile) {
  CpuBudget budget(kLimits, kCpus);
  budget.charge({.elapsed = 2s, .sampling = 2s});
  EXPECT_LT(budget.frequency_hz(), 10);
  simulate(budget, 2min, 1, 100us);
  EXPECT_EQ(budget.frequency_hz(), 100);
}

TEST(CpuBudget, ACostlyProfileDelaysTheNextOneButNotSampling) {
  CpuBudget budget(kLimits, kCpus);
  budget.charge({.elapsed = 2s, .profiles = 10s});
  simulate(budget, 5min, 1, 100us);
  EXPECT_FALSE(budget.may_build_profile());
  EXPECT_EQ(budget.frequency_hz(), 100);
  simulate(budget, 10min, 1, 100us);
  EXPECT_TRUE(budget.may_build_profile());
}

}  // namespace
}  // namespace forerun::testing
