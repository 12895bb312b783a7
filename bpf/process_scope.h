// The set of processes that `record` samples for a command or a PID. The daemon maps it too.
#pragma once

#include "bpf/portable.h"

#define MAX_PID_COUNT (1 << 22)  // The kernel's PID_MAX_LIMIT.

struct process_scope {
  u32 is_enabled;   // If zero, every process is in scope.
  u32 command_pid;  // Out of scope until its first exec, since it is a copy of forerun until then.
  u64 fork_count;   // Processes created in scope.
  u64 cgroup_change_count;  // Processes in scope that entered another cgroup.
  u64 sampled_ns;           // The sum of the timer periods of the samples in scope.
  // A bit per PID in the daemon's namespace. Each fork sets or clears the child's bit, so a bit
  // that outlives its process is harmless.
  u64 pid_bits[MAX_PID_COUNT / 64];
};

INLINE u64* get_pid_word(struct process_scope* scope, u32 pid) {
  return &scope->pid_bits[wrap(pid / 64, MAX_PID_COUNT / 64)];
}

INLINE bool contains_pid(struct process_scope* scope, u32 pid) {
  return *(volatile u64*)get_pid_word(scope, pid) >> (pid % 64) & 1;
}

INLINE void insert_pid(struct process_scope* scope, u32 pid) {
  __sync_fetch_and_or(get_pid_word(scope, pid), 1ULL << (pid % 64));
}

INLINE void erase_pid(struct process_scope* scope, u32 pid) {
  __sync_fetch_and_and(get_pid_word(scope, pid), ~(1ULL << (pid % 64)));
}
