#pragma once

#include <chrono>
#include <cstdint>

namespace forerun {

// Shares out the CPU time that the daemon may use, and chooses the sampling rate that fits. Both
// sampling and rolling profiles have an account, which time fills and their costs drain.
class CpuBudget {
 public:
  using Seconds = std::chrono::duration<double>;

  struct Limits {
    double cpus = 0;  // CPU seconds per second.
    uint32_t max_frequency_hz = 1;
  };

  // What was spent over some time, all at the current rate.
  struct Costs {
    Seconds elapsed{};
    Seconds sampling{};  // What grows with the rate.
    Seconds chores{};    // What does not, such as writing a snapshot.
    Seconds profiles{};
  };

  // The first rate is one that fits even if all `online_cpus` are busy.
  CpuBudget(Limits limits, size_t online_cpus);

  void set_limits(Limits limits);
  void charge(const Costs& costs);

  uint32_t frequency_hz() const { return frequency_hz_; }
  // How long to work ahead in the coming `period`.
  Seconds time_to_work_ahead(Seconds period) const;
  bool may_build_profile() const { return profile_balance_.count() >= 0; }

 private:
  double sampling_income() const;
  double profile_income() const;
  void choose_frequency();

  Limits limits_;
  uint32_t frequency_hz_ = 0;
  double cpus_per_hz_;
  Seconds sampling_balance_;
  Seconds profile_balance_;
};

}  // namespace forerun
