#pragma once

#include <sys/types.h>

#include <optional>

#include "daemon/capture/cpu_events.h"
#include "daemon/capture/cpu_time_counter.h"
#include "daemon/capture/statistics.h"
#include "daemon/capture/target_cgroups.h"

struct process_scope;

namespace forerun {

enum class AttachTime : uint8_t { kNow, kAtExec };

// Samples a process with its threads and descendants, present and future, however briefly they run
// and whoever adopts them. See bpf/process_tracking.h.
class ProcessAttachment {
 public:
  ProcessAttachment(const Sampler& sampler, const SamplingPlan& plan, pid_t root, AttachTime time);

  // Opens events for the cgroups that the processes have entered. Cheap if there are none.
  void follow_cgroups();
  // Opens events for CPUs that have come online.
  void update_events();

  // A pidfd of one of the processes that still run. It is not open if all have exited.
  FileDescriptor find_running_process() const;
  CpuTimeCoverage read_coverage() const;

 private:
  void insert_process_tree(pid_t root);
  std::vector<pid_t> list_processes_in_scope() const;

  SamplingPlan plan_;
  MemoryMapping mapping_;
  process_scope& scope_;
  TargetCgroups cgroups_;
  Links tracepoints_;
  CpuEvents events_;
  std::optional<uint64_t> handled_cgroup_changes_;
  std::optional<CpuTimeCounter> counter_;
};

}  // namespace forerun
