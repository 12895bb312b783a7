#include "daemon/capture/cpu_time_counter.h"

#include <unistd.h>

#include "base/error.h"
#include "daemon/capture/perf_event.h"
#include "daemon/capture/process_tree.h"

namespace forerun {

// The threads are listed before any event exists, so none both inherits one and gets its own.
CpuTimeCounter::CpuTimeCounter(pid_t root, bool starts_at_exec) {
  raise_descriptor_limit();
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_TASK_CLOCK;
  attributes.inherit = 1;
  attributes.disabled = attributes.enable_on_exec = starts_at_exec;
  for (const pid_t thread :
       list_threads(starts_at_exec ? std::vector{root} : list_process_tree(root))) {
    if (FileDescriptor event = open_perf_event(attributes, {.pid = thread}))
      events_.push_back(std::move(event));
  }
  if (events_.empty()) fail("process {} has exited", root);
}

uint64_t CpuTimeCounter::read_ns() const {
  uint64_t total_ns = 0;
  for (const FileDescriptor& event : events_) {
    if (uint64_t ns = 0; read(event.get(), &ns, sizeof ns) == sizeof ns) total_ns += ns;
  }
  return total_ns;
}

}  // namespace forerun
