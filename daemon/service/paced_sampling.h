#pragma once

#include <chrono>
#include <deque>

#include "daemon/capture/cpu_events.h"
#include "daemon/capture/recorder.h"
#include "daemon/service/cpu_budget.h"
#include "daemon/service/settings.h"

namespace forerun {

// CPU time by where it went, since sampling began.
struct CpuUsage {
  using Seconds = CpuBudget::Seconds;

  Seconds interrupts{};
  Seconds bpf{};
  Seconds daemon{};  // With the sandbox that reads code.
  Seconds profiles{};

  Seconds total() const { return interrupts + bpf + daemon + profiles; }
};

// Sampling of what the settings select, at the rate that their CPU budget allows.
class PacedSampling {
 public:
  // Throws if sampling cannot start.
  PacedSampling(const Settings& settings, const Sampler& sampler, Recorder& recorder);

  // As Recorder::serve().
  bool serve();
  // Accounts for the time since the last call, and follows the budget, the CPUs and the cgroups.
  // `profile_time` is all that rolling profiles have used. Call it about once per `period`.
  void adjust(CpuUsage::Seconds profile_time, CpuUsage::Seconds period);
  // Marks some of the daemon's own time as unrelated to the rate.
  void note_chore(CpuUsage::Seconds time) { chores_ += time; }
  void stop(CpuUsage::Seconds profile_time);

  const CpuBudget& budget() const { return budget_; }
  const CpuEvents& events() const { return events_; }
  const SamplingPlan& plan() const { return plan_; }
  const CpuUsage& usage() const { return usage_; }
  // Of the host's CPU time, over the last five minutes.
  double recent_share() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Reading {
    Clock::time_point time;
    CpuUsage::Seconds total;
  };

  void account(CpuUsage::Seconds profile_time);
  CpuUsage::Seconds own_time() const;
  double interrupts_in(CpuUsage::Seconds elapsed);
  void follow_budget();

  const Settings& settings_;
  const Sampler& sampler_;
  Recorder& recorder_;
  CpuEvents events_{sampler_};
  CpuBudget budget_;
  const SamplingPlan first_plan_;
  SamplingPlan plan_;

  std::chrono::nanoseconds interrupt_cost_;
  CpuUsage::Seconds own_time_at_start_;
  CpuUsage usage_;
  uint64_t counted_runs_ = 0;
  CpuUsage::Seconds chores_{};
  CpuUsage::Seconds time_to_work_ahead_;
  std::deque<Reading> readings_;
};

}  // namespace forerun
