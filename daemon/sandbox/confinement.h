// What a sandbox's child does to itself before it touches any input.
#pragma once

#include <chrono>
#include <cstdint>

namespace forerun {

struct SandboxLimits {
  // For each request. The second is for files that block, as on a dead network file system.
  std::chrono::milliseconds cpu_time = std::chrono::seconds(10);
  std::chrono::milliseconds wall_time = std::chrono::seconds(60);
  // On top of what the parent had at the fork. Mapped files do not count.
  uint64_t memory_bytes = uint64_t{1} << 30;
  uint64_t answer_bytes = 16 << 20;
  // Whether it may open files by name, for reading.
  bool may_open_files = false;
  // Whether the parent opens ELF files that the child's user may not. See file_broker.h.
  bool uses_file_broker = false;
  bool may_start_threads = false;
};

// Lets go of what the parent holds: descriptors but for `kept_fd`, BPF maps and signals.
void leave_parent(int kept_fd);

void limit_memory(uint64_t more_bytes);
// Ends this process with SIGPROF once it has used this much more.
void limit_cpu_time(std::chrono::milliseconds more);

// For good: the user id if that is root, all capabilities, and all but a few system calls.
void drop_privileges(const SandboxLimits& limits);

}  // namespace forerun
