#pragma once

#include <array>
#include <future>
#include <mutex>
#include <vector>

#include "daemon/heap/heap_program.h"

namespace forerun {

// Holds the allocator probes of each account, and removes them the moment that it goes over budget.
// That takes a thread of its own, since the recorder's may be busy with a large file.
class ProbeGuard {
 public:
  // Sets the program's budget, from what probes cost on this machine.
  ProbeGuard(const HeapProgram& program, double overhead_budget);
  ProbeGuard(const ProbeGuard&) = delete;
  ProbeGuard& operator=(const ProbeGuard&) = delete;
  ~ProbeGuard();

  // Returns false, and removes them all, if the account is over budget already.
  bool keep(size_t account, FileDescriptor link);
  // A forked child inherits the breakpoints. The kernel takes them out of every process that has no
  // use for them whenever a link to them closes, so after a fork `duplicate` makes links to close.
  void sweep_forks_with(size_t account, std::function<Links()> duplicate);
  // Returns at once.
  void remove(size_t account);
  // Whether all its probes are gone, so that the account can be used again.
  bool is_clear(size_t account);

 private:
  struct Held {
    Links links;
    std::vector<std::future<void>> removals;
    std::function<Links()> duplicate;
    bool is_sweeping = false;
  };

  void start_sweep(size_t account);
  void sweep(size_t account);
  void watch_alarms();

  const HeapProgram& program_;
  std::mutex mutex_;
  std::array<Held, MAX_ACCOUNTS> held_;
  FileDescriptor stop_;
  std::future<void> calibration_removal_;
  std::future<void> watcher_;
};

// Closing a link waits for the kernel's grace periods, so it happens on another thread.
std::future<void> close_in_background(Links links);
void drop_finished(std::vector<std::future<void>>& tasks);

}  // namespace forerun
