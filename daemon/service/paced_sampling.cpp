#include "daemon/service/paced_sampling.h"

#include <unistd.h>

#include "daemon/process_usage.h"
#include "daemon/service/interrupt_cost.h"

namespace forerun {
namespace {

using Seconds = CpuUsage::Seconds;

constexpr std::chrono::minutes kRecent{5};

CpuBudget::Limits limits_of(const Settings& settings, size_t online_cpus) {
  return {settings.cpu_share * static_cast<double>(online_cpus), settings.sampling.frequency_hz};
}

CpuBudget first_budget(const Settings& settings) {
  const size_t online_cpus = sysconf(_SC_NPROCESSORS_ONLN);
  return {limits_of(settings, online_cpus), online_cpus};
}

}  // namespace

PacedSampling::PacedSampling(const Settings& settings, const Sampler& sampler, Recorder& recorder)
    : settings_(settings),
      sampler_(sampler),
      recorder_(recorder),
      budget_(first_budget(settings)),
      first_plan_(recorder.plan()),
      interrupt_cost_(measure_interrupt_cost()),
      time_to_work_ahead_(budget_.time_to_work_ahead({})) {
  follow_budget();
  own_time_at_start_ = own_time();
  readings_.push_back({Clock::now()});
}

bool PacedSampling::serve() {
  if (recorder_.serve(false)) return true;
  if (time_to_work_ahead_.count() <= 0) return false;
  const Clock::time_point begin = Clock::now();
  const bool has_more = recorder_.serve();
  time_to_work_ahead_ -= Clock::now() - begin;
  return has_more;
}

void PacedSampling::adjust(Seconds profile_time, Seconds period) {
  account(profile_time);
  budget_.set_limits(limits_of(settings_, events_.online_cpus()));
  time_to_work_ahead_ = budget_.time_to_work_ahead(period);
  follow_budget();
}

void PacedSampling::stop(Seconds profile_time) {
  events_.detach();
  account(profile_time);
}

void PacedSampling::account(Seconds profile_time) {
  const Clock::time_point now = Clock::now();
  const Seconds elapsed = now - readings_.back().time;
  const CpuUsage before = usage_;
  usage_ = {before.interrupts + interrupts_in(elapsed) * interrupt_cost_, sampler_.run_time(),
            own_time() - own_time_at_start_, profile_time};
  const Seconds profiles = usage_.profiles - before.profiles;
  const Seconds chores = std::exchange(chores_, {});
  const Seconds sampling = usage_.total() - before.total() - profiles - chores;
  budget_.charge({elapsed, std::max(sampling, Seconds()), chores, profiles});

  readings_.push_back({now, usage_.total()});
  while (readings_.size() > 2 && now - readings_.front().time > kRecent) readings_.pop_front();
}

double PacedSampling::recent_share() const {
  if (readings_.size() < 2) return 0;
  return (readings_.back().total - readings_.front().total) /
         (readings_.back().time - readings_.front().time) /
         static_cast<double>(events_.online_cpus());
}

Seconds PacedSampling::own_time() const {
  return cpu_time_of(getpid()) + recorder_.files().reader().cpu_time();
}

// A timer on a whole CPU fires while it idles too, and then the program does not run.
double PacedSampling::interrupts_in(Seconds elapsed) {
  const uint64_t runs = sampler_.run_count();
  const auto new_runs = static_cast<double>(runs - std::exchange(counted_runs_, runs));
  if (!events_.covers_whole_machine()) return new_runs;
  const double ticks = elapsed / std::chrono::nanoseconds(plan_.cpu_ns_per_sample) *
                       static_cast<double>(events_.online_cpus());
  return plan_.branch_event ? ticks + new_runs / 2 : ticks;  // Both events aim at the same rate.
}

void PacedSampling::follow_budget() {
  plan_ = at_frequency(first_plan_, budget_.frequency_hz());
  recorder_.set_plan(plan_);
  sampler_.batch_requests(budget_.frequency_hz() < settings_.sampling.frequency_hz);
  events_.update(plan_, settings_.cgroups);
}

}  // namespace forerun
