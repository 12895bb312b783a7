#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>

namespace forerun {

struct ProcessMemory {
  uint64_t anonymous_bytes = 0;  // Resident.
  uint64_t file_bytes = 0;       // Resident pages of mapped files and of shared memory.
  uint64_t data_bytes = 0;       // What RLIMIT_DATA counts, and the stack.
};

// Both are zero for a process that is gone.
ProcessMemory memory_of(pid_t pid);
std::chrono::nanoseconds cpu_time_of(pid_t pid);

}  // namespace forerun
