// What /proc says about a process whose heap is followed.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>

namespace forerun {

struct ProcessState {
  uint64_t stack_start = 0;  // An exec moves it.
  std::chrono::nanoseconds cpu_time{};
};

// Nothing once the process, or only its first thread, has exited. Probes that were attached by its
// id end then, too.
std::optional<ProcessState> read_process_state(pid_t pid);

}  // namespace forerun
