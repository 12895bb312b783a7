#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/file.h"

namespace forerun {

// What a perf event watches: a thread, or a CPU, perhaps only while it runs a cgroup.
struct EventScope {
  pid_t pid = -1;
  int cpu = -1;
  int cgroup_fd = -1;
};

// On failure the result is not open, and errno says why.
FileDescriptor try_open_perf_event(const perf_event_attr& event, EventScope scope);
// The result is not open if the thread has exited or the CPU is offline. Other failures throw.
FileDescriptor open_perf_event(const perf_event_attr& event, EventScope scope);

// Each thread or CPU takes a descriptor.
void raise_descriptor_limit();

}  // namespace forerun
