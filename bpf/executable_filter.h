// Choosing processes by their executable. The daemon judges each one at its first sample.
#pragma once

#include "bpf/kernel_target.h"

// Counts the daemon's lists of patterns. Zero while it wants every process.
u32 selection;

// For each executable's file id, the selection that passed it over.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, MAX_ANNOUNCED_FILES / 2);
  __type(key, u32);
  __type(value, u32);
} skipped_executables SEC(".maps");

// Returns whether the daemon may want this sample. If it has to judge, this sets `executable`.
INLINE bool may_be_selected(struct target* target, u32* executable) {
  const u32 current = selection;
  if (!current) return true;
  struct task_struct* task = bpf_get_current_task_btf();
  if (!task->mm) return false;
  *executable = find_executable_id(target);
  if (*executable == NO_FILE) return false;
  const u32* skipped_by = bpf_map_lookup_elem(&skipped_executables, executable);
  return !skipped_by || *skipped_by != current;
}
