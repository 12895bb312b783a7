#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "base/file.h"

namespace forerun {

// Measures the CPU time that a process tree uses from now on, independently of sampling.
class CpuTimeCounter {
 public:
  // With `starts_at_exec`, it counts from the next exec of `root`. Throws if `root` has exited.
  CpuTimeCounter(pid_t root, bool starts_at_exec);

  uint64_t read_ns() const;

 private:
  std::vector<FileDescriptor> events_;  // One per initial thread. Later threads inherit them.
};

}  // namespace forerun
