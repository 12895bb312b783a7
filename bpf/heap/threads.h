// Unlike the sampler, a probe's program can be preempted, so nothing of it is kept per CPU.
#pragma once

#include "bpf/kernel_target.h"

// The outermost call of the allocator that a thread is in.
struct pending_call {
  u64 stack_pointer;  // At its entry. Zero if there is no such call.
  u64 return_address;
  u64 site;
  u64 size;  // Zero unless it is sampled.
  u64 result_address;
  u32 attachment;
  u32 flags;
};

struct thread_storage {
  struct kernel_copy copy;
  struct pending_call call;
};

struct {
  __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, int);
  __type(value, struct thread_storage);
} threads SEC(".maps");

INLINE struct thread_storage* own_storage(void) {
  return bpf_task_storage_get(&threads, bpf_get_current_task_btf(), 0,
                              BPF_LOCAL_STORAGE_GET_F_CREATE);
}

INLINE struct pending_call* pending_call_of_thread(void) {
  struct thread_storage* storage = own_storage();
  return storage ? &storage->call : 0;
}

INLINE struct kernel_copy* own_kernel_copy(void) { return (struct kernel_copy*)own_storage(); }

// Another thread could put a device in the place of any mapping but the stack that this one is on.
INLINE bool stays_mapped(const struct region* region) {
  const struct pt_regs* regs = (const struct pt_regs*)bpf_task_pt_regs(bpf_get_current_task_btf());
  u64 stack_pointer = 0;
  bpf_probe_read_kernel(&stack_pointer, sizeof stack_pointer, &regs->rsp);
  return stack_pointer - region->start < region->end - region->start;
}
