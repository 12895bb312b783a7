// Keeps the process_scope current, and tests samples against it.
//
// A thread's own timer starts with a full period, so it never samples a thread that runs for less.
// The timers therefore belong to CPUs and cgroups, and samples of other processes are discarded.
#pragma once

#include "bpf/kernel_target.h"
#include "bpf/process_scope.h"

#define PF_FORKNOEXEC 0x40

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(u32));
  __uint(value_size, sizeof(struct process_scope));
} process_scopes SEC(".maps");

INLINE struct process_scope* get_process_scope(void) {
  const u32 zero = 0;
  return bpf_map_lookup_elem(&process_scopes, &zero);
}

// 0 for a process outside the daemon's PID namespace.
INLINE u32 get_process_id(struct task_struct* task) {
  return visible_pid((u64)BPF_CORE_READ(task, group_leader, thread_pid));
}

// Returns whether the current process is in scope, and if so adds `timer_period_ns` to the total.
SUBPROGRAM int admit_sample(u64 timer_period_ns) {
  struct process_scope* scope = get_process_scope();
  if (!scope || !scope->is_enabled) return true;
  struct task_struct* task = bpf_get_current_task_btf();
  const u32 pid = get_process_id(task);
  if (!contains_pid(scope, pid) ||
      (pid == scope->command_pid && (BPF_CORE_READ(task, group_leader, flags) & PF_FORKNOEXEC))) {
    return false;
  }
  __sync_fetch_and_add(&scope->sampled_ns, timer_period_ns);
  return true;
}

// The daemon has to open events for the new cgroup. A discarded record wakes it.
INLINE void report_cgroup_change(struct process_scope* scope) {
  __sync_fetch_and_add(&scope->cgroup_change_count, 1);
  void* record = bpf_ringbuf_reserve(&records, sizeof(u64), 0);
  if (record) bpf_ringbuf_discard(record, BPF_RB_FORCE_WAKEUP);
}

// Runs before the child does.
SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args* tracepoint) {
  struct task_struct* parent = (void*)tracepoint->args[0];
  struct task_struct* child = (void*)tracepoint->args[1];
  struct process_scope* scope = get_process_scope();
  if (!scope || BPF_CORE_READ(child, group_leader) != child) return 0;
  const u32 pid = get_process_id(child);
  if (pid == scope->command_pid) scope->command_pid = 0;
  if (!contains_pid(scope, get_process_id(parent))) {
    erase_pid(scope, pid);
    return 0;
  }
  insert_pid(scope, pid);
  __sync_fetch_and_add(&scope->fork_count, 1);
  // CLONE_INTO_CGROUP
  if (BPF_CORE_READ(child, cgroups, dfl_cgrp) != BPF_CORE_READ(parent, cgroups, dfl_cgrp))
    report_cgroup_change(scope);
  return 0;
}

SEC("raw_tp/cgroup_attach_task")
int on_cgroup_attach(struct bpf_raw_tracepoint_args* tracepoint) {
  struct process_scope* scope = get_process_scope();
  if (scope && contains_pid(scope, get_process_id((void*)tracepoint->args[2])))
    report_cgroup_change(scope);
  return 0;
}
