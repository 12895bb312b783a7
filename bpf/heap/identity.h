#pragma once

#include "bpf/heap/records.h"
#include "bpf/kernel_target.h"

INLINE u64 current_space(void) {
  struct task_struct* task = bpf_get_current_task_btf();
  return BPF_CORE_READ(task, mm, context.ctx_id);
}

INLINE void fill_heap_header(struct heap_header* header, enum heap_record_type type, u32 pid) {
  struct task_struct* task = bpf_get_current_task_btf();
  header->type = type;
  header->pid = pid;
  header->time_ns = bpf_ktime_get_ns();
  header->space = current_space();
  header->stack_start = BPF_CORE_READ(task, mm, start_stack);
  header->start_ns = BPF_CORE_READ(task, group_leader, start_time);
}
