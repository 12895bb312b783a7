// The memory of a process that other processes and devices can access, as /proc lists it.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

namespace forerun {

struct SharedRange {
  uint64_t address = 0;
  uint64_t size = 0;
};

struct SharedMemory {
  std::vector<SharedRange> mappings;  // MAP_SHARED and System V ones, sorted by address.
  bool has_io_uring = false;
  bool has_pinned_pages = false;  // For DMA or io_uring. /proc does not give their addresses.
};

// Empty if the process has exited.
SharedMemory read_shared_memory(pid_t pid);

}  // namespace forerun
