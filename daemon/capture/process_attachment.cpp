#include "daemon/capture/process_attachment.h"

#include <sys/mman.h>

#include <atomic>

#include "base/error.h"
#include "bpf/process_scope.h"
#include "daemon/capture/process_tree.h"

namespace forerun {

ProcessAttachment::ProcessAttachment(const Sampler& sampler, const SamplingPlan& plan, pid_t root,
                                     AttachTime time)
    : plan_(plan),
      mapping_(sampler.map_fd("process_scopes"), sizeof(process_scope), PROT_READ | PROT_WRITE,
               "the BPF process scope"),
      scope_(*static_cast<process_scope*>(mapping_.data())),
      tracepoints_(sampler.attach_process_tracking()),
      events_(sampler) {
  scope_.is_enabled = 1;
  if (time == AttachTime::kAtExec) {
    scope_.command_pid = root;
    insert_pid(&scope_, root);
  } else {
    insert_process_tree(root);
  }
  follow_cgroups();
  counter_.emplace(root, time == AttachTime::kAtExec);
}

// A process may fork between being listed and being inserted, so repeat until none is new.
void ProcessAttachment::insert_process_tree(pid_t root) {
  for (bool has_inserted = true; std::exchange(has_inserted, false);) {
    for (const pid_t pid : list_process_tree(root)) {
      has_inserted |= !contains_pid(&scope_, pid);
      insert_pid(&scope_, pid);
    }
  }
}

void ProcessAttachment::follow_cgroups() {
  const uint64_t change_count = std::atomic_ref(scope_.cgroup_change_count).load();
  if (std::exchange(handled_cgroup_changes_, change_count) == change_count) return;
  const std::vector<pid_t> threads = list_threads(list_processes_in_scope());
  if (threads.empty()) return;
  cgroups_.add_threads(threads);
  update_events();
}

void ProcessAttachment::update_events() {
  try {
    events_.update(plan_, cgroups_.get_selection());
  } catch (const Error&) {
    // Where cgroup v1 has the perf_event controller, cgroup v2 cannot have events.
    cgroups_.select_whole_machine();
    events_.update(plan_, cgroups_.get_selection());
  }
}

std::vector<pid_t> ProcessAttachment::list_processes_in_scope() const {
  std::vector<pid_t> processes = list_processes();
  std::erase_if(processes, [this](pid_t pid) { return !contains_pid(&scope_, pid); });
  return processes;
}

// A process that forks and exits during the search hides its child, so repeat after any fork.
FileDescriptor ProcessAttachment::find_running_process() const {
  const std::atomic_ref fork_count(scope_.fork_count);
  for (std::optional<uint64_t> searched_at; searched_at != fork_count.load();) {
    searched_at = fork_count.load();
    for (const pid_t pid : list_processes_in_scope()) {
      if (FileDescriptor process = open_pidfd(pid); process && !has_exited(process)) return process;
    }
  }
  return {};
}

CpuTimeCoverage ProcessAttachment::read_coverage() const {
  return {.used_ns = counter_->read_ns(), .sampled_ns = std::atomic_ref(scope_.sampled_ns).load()};
}

}  // namespace forerun
