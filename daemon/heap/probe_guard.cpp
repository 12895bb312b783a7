#include "daemon/heap/probe_guard.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "base/error.h"
#include "daemon/capture/code_mappings.h"
#include "daemon/heap/x86_probes.h"

namespace forerun {
namespace {

using namespace std::chrono_literals;

// What a burst may cost beyond the budget. Removing the probes takes a few milliseconds more.
constexpr std::chrono::nanoseconds kMaxBurst = 8ms;
// What it may cost on top of that, from budget that went unused before.
constexpr std::chrono::nanoseconds kMaxSaved = 4ms;
// In a real program, a hit finds colder caches than in a loop, and does more work.
constexpr double kCostMargin = 1.5;

// Signals are for the main thread to take.
std::future<void> run_without_signals(auto task) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::future<void> done = std::async(std::launch::async, std::move(task));
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return done;
}

ProbeSite own_site(void (*function)()) {
  const auto address = reinterpret_cast<uintptr_t>(function);
  for (const CodeMapping& mapping : code_mappings_of(getpid())) {
    if (mapping.file.start <= address && address < mapping.file.end)
      return {{address - mapping.file.start + mapping.offset}, {}, {PROBE_FREE}};
  }
  fail("cannot find forerun's own code in /proc/self/maps");
}

uint64_t time_hit(void (*function)()) {
  constexpr int kBatches = 5, kCalls = 40;
  auto fastest = std::chrono::nanoseconds::max();
  for (int batch = 0; batch < kBatches; ++batch) {
    const auto begin = std::chrono::steady_clock::now();
    for (int call = 0; call < kCalls; ++call) function();
    fastest = std::min(fastest, std::chrono::steady_clock::now() - begin);
  }
  return static_cast<uint64_t>(kCostMargin * static_cast<double>(fastest.count()) / kCalls);
}

}  // namespace

void drop_finished(std::vector<std::future<void>>& tasks) {
  std::erase_if(tasks, [](const std::future<void>& task) {
    return task.wait_for(0s) == std::future_status::ready;
  });
}

std::future<void> close_in_background(Links links) {
  return run_without_signals([closed = std::move(links)]() mutable {
    for (FileDescriptor& link : closed) link = FileDescriptor();
  });
}

ProbeGuard::ProbeGuard(const HeapProgram& program, double overhead_budget)
    : program_(program), stop_(eventfd(0, EFD_CLOEXEC)) {
  Links timed;
  program.attach(open_for_reading("/proc/self/exe"),
                 std::array{own_site(forerun_emulated_site), own_site(forerun_stepped_site)},
                 getpid(), [&](FileDescriptor link) {
                   timed.push_back(std::move(link));
                   return true;
                 });
  const auto stretch = static_cast<uint64_t>(std::ceil(1 / overhead_budget));
  program.budget() = {time_hit(forerun_emulated_site), time_hit(forerun_stepped_site), stretch,
                      kMaxBurst.count() * stretch, kMaxSaved.count() * stretch};
  calibration_removal_ = close_in_background(std::move(timed));
  watcher_ = run_without_signals([this] { watch_alarms(); });
}

ProbeGuard::~ProbeGuard() {
  eventfd_write(stop_.get(), 1);
  watcher_.wait();
  for (size_t account = 0; account < held_.size(); ++account) remove(account);
  for (Held& held : held_) held.removals.clear();
}

bool ProbeGuard::keep(size_t account, FileDescriptor link) {
  {
    const std::scoped_lock lock(mutex_);
    held_[account].links.push_back(std::move(link));
  }
  if (program_.account(account).is_over_budget == 0) return true;
  remove(account);
  return false;
}

void ProbeGuard::sweep_forks_with(size_t account, std::function<Links()> duplicate) {
  const std::scoped_lock lock(mutex_);
  // Probes that are perf events leave a child by themselves, at their first hit.
  if (program_.detaches_quickly()) held_[account].duplicate = std::move(duplicate);
}

void ProbeGuard::start_sweep(size_t account) {
  const std::scoped_lock lock(mutex_);
  Held& held = held_[account];
  drop_finished(held.removals);
  if (held.duplicate && !std::exchange(held.is_sweeping, true))
    held.removals.push_back(run_without_signals([this, account] { sweep(account); }));
}

void ProbeGuard::sweep(size_t account) {
  for (Held& held = held_[account];;) {
    std::unique_lock lock(mutex_);
    held.is_sweeping = held.duplicate && program_.account(account).has_forked != 0;
    if (!held.is_sweeping) return;
    program_.account(account).has_forked = false;
    const std::function<Links()> duplicate = held.duplicate;
    lock.unlock();
    try {
      duplicate();
    } catch (const Error&) {
      continue;  // The process has exited, and its own links are about to close.
    }
  }
}

// Where links close one at a time whatever we do, their order puts the busiest first.
void ProbeGuard::remove(size_t account) {
  const std::scoped_lock lock(mutex_);
  Held& held = held_[account];
  held.duplicate = nullptr;
  while (!held.links.empty()) {
    Links part;
    if (program_.detaches_quickly()) {
      part.push_back(std::move(held.links.back()));
      held.links.pop_back();
    } else {
      part.swap(held.links);
    }
    held.removals.push_back(close_in_background(std::move(part)));
  }
}

bool ProbeGuard::is_clear(size_t account) {
  const std::scoped_lock lock(mutex_);
  Held& held = held_[account];
  drop_finished(held.removals);
  return held.links.empty() && held.removals.empty();
}

void ProbeGuard::watch_alarms() {
  // Where this is permitted, busy CPUs cannot delay the removal.
  const sched_param lowest_real_time{1};
  pthread_setschedparam(pthread_self(), SCHED_FIFO, &lowest_real_time);
  for (pollfd wakeups[] = {{stop_.get(), POLLIN}, {program_.alarms_fd(), POLLIN}};
       wakeups[0].revents == 0; poll(wakeups, std::size(wakeups), -1)) {
    program_.clear_alarms();
    for (size_t account = 0; account < held_.size(); ++account) {
      if (program_.account(account).is_over_budget != 0) remove(account);
      if (program_.account(account).has_forked != 0) start_sweep(account);
    }
  }
}

}  // namespace forerun
