// Reads the user-mode state of the sampled thread from the kernel.
#pragma once

#include "bpf/kernel_target.h"

#include "bpf/x86/machine.h"

// MXCSR as the kernel last saved it, at the thread's latest context switch.
INLINE u32 saved_mxcsr(struct task_struct* task) {
  struct fpu* fpu = bpf_core_field_exists(task->thread.fpu)
                        ? &task->thread.fpu
                        : (void*)task + bpf_core_type_size(struct task_struct);
  return BPF_CORE_READ(fpu, fpstate, regs.fxsave.mxcsr);
}

// The address spaces in which a sample found another mode than the default, indexed by their ids.
#define MAX_FLOAT_MODE_SPACES 1024
u64 spaces_with_other_float_mode[MAX_FLOAT_MODE_SPACES];

INLINE void capture_float_mode(struct thread_state* thread, struct task_struct* task) {
  thread->mxcsr = saved_mxcsr(task);
  thread->executable_code = task->mm->start_code;
  const u64 space = task->mm->context.ctx_id;
  u64* entry = &spaces_with_other_float_mode[wrap(space, MAX_FLOAT_MODE_SPACES)];
  if (!is_default_float_mode(thread->mxcsr)) *entry = space;
  thread->had_other_float_mode = *entry == space;
}

// Reads the user registers, which the kernel saved on entry whether or not the sample hit user
// mode.
INLINE bool read_thread_state(struct thread_state* thread, struct task_struct* task) {
  struct pt_regs regs;
  if (bpf_probe_read_kernel(&regs, sizeof regs, (const void*)bpf_task_pt_regs(task))) return false;
  *thread = (struct thread_state){
      .registers = {regs.rax, regs.rcx, regs.rdx, regs.rbx, regs.rsp, regs.rbp, regs.rsi, regs.rdi,
                    regs.r8, regs.r9, regs.r10, regs.r11, regs.r12, regs.r13, regs.r14, regs.r15},
      .ip = regs.rip,
      .rflags = regs.eflags,
      .fs_base = task->thread.fsbase,
  };
  return (u16)regs.cs == USER_CS_64 || (u16)regs.cs == USER_CS_64_XEN;
}

// Returns false for a 32-bit thread.
INLINE bool capture_thread_state(struct thread_state* thread) {
  struct task_struct* task = bpf_get_current_task_btf();
  if (!read_thread_state(thread, task)) return false;
  capture_float_mode(thread, task);
  if (bpf_core_field_exists(task->thread.features))
    thread->has_shadow_stack = task->thread.features & ARCH_SHSTK_SHSTK;
  return true;
}
