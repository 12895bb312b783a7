// Finds the user memory that the sampled system call may access.
#pragma once

#include <asm/ptrace.h>
#include <asm/unistd.h>

#include "bpf/heap/buffer_arrays.h"
#include "bpf/heap/io_types.h"

#define IN_SYSTEM_CALL ((u64) - 38)  // The kernel saves -ENOSYS as rax.
#define SYSTEM_CALL_ARGUMENTS 6

enum {
  OPEN_FLAG_DIRECT = 0x4000,
  MESSAGE_FLAG_ZEROCOPY = 0x4000000,
  PROCFS_MAGIC = 0x9fa0,
  IOCTL_SG_IO = 0x2285,  // Its number does not encode the size of its argument.
  SG_IO_ARGUMENT_BYTES = 88,
  IOCTL_KVM_RUN = 0xae80,
};

// A bit for each argument that may point to memory that the call accesses. The default is all of
// them. Frequent calls are listed, since an unused argument register can hold a stale pointer.
SUBPROGRAM int get_pointer_argument_mask(u64 number) {
  // clang-format off
  switch (number) {
    case __NR_mmap: case __NR_munmap: case __NR_mremap: case __NR_mprotect: case __NR_madvise:
    case __NR_brk: case __NR_mlock: case __NR_munlock: case __NR_msync: case __NR_close:
    case __NR_lseek: case __NR_dup: case __NR_dup2: case __NR_fsync: case __NR_fdatasync:
    case __NR_ftruncate: case __NR_fallocate: case __NR_sched_yield: case __NR_pause:
    case __NR_getpid: case __NR_getppid: case __NR_gettid: case __NR_getuid: case __NR_geteuid:
    case __NR_fork: case __NR_vfork: case __NR_clone: case __NR_exit: case __NR_exit_group:
    case __NR_kill: case __NR_tgkill: case __NR_rt_sigreturn: case __NR_socket:
    case __NR_shutdown: case __NR_io_uring_enter: case __NR_io_uring_register:
      return 0;
    case __NR_getrandom: case __NR_poll: case __NR_ppoll: case __NR_pipe2: case __NR_open:
    case __NR_access: case __NR_unlink: case __NR_times: case __NR_memfd_create: case __NR_clone3:
      return 0b1;
    case __NR_read: case __NR_write: case __NR_pread64: case __NR_pwrite64: case __NR_readv:
    case __NR_writev: case __NR_preadv: case __NR_pwritev: case __NR_preadv2: case __NR_pwritev2:
    case __NR_sendmsg: case __NR_recvmsg: case __NR_sendmmsg: case __NR_recvmmsg:
    case __NR_vmsplice: case __NR_epoll_wait: case __NR_epoll_pwait: case __NR_getdents64:
    case __NR_openat: case __NR_fstat: case __NR_clock_gettime: case __NR_getrusage:
    case __NR_connect:
      return 0b10;
    case __NR_nanosleep: case __NR_stat: case __NR_lstat: case __NR_readlink:
      return 0b11;
    case __NR_ioctl: case __NR_fcntl: case __NR_io_submit: case __NR_sendfile:
      return 0b100;
    case __NR_newfstatat: case __NR_rt_sigprocmask: case __NR_rt_sigaction: case __NR_accept:
    case __NR_accept4:
      return 0b110;
    case __NR_futex:
      return 0b1001;
    case __NR_wait4: case __NR_splice: case __NR_process_vm_readv: case __NR_process_vm_writev:
      return 0b1010;
    case __NR_clock_nanosleep:
      return 0b1100;
    case __NR_io_getevents: case __NR_epoll_ctl:
      return 0b1000;
    default:
      return 0b111111;
  }
  // clang-format on
}

// For a read or write of `fd`, returns the flags for the lines of its buffers.
SUBPROGRAM int inspect_file_transfer(struct access_record* record, u64 fd, u64 offset) {
  struct file___io* file = find_open_file(fd);
  if (!record || !file) return 0;
  // An offset in /proc/PID/mem is an address.
  if (BPF_CORE_READ(file, f_path.dentry, d_sb, s_magic) == PROCFS_MAGIC)
    add_pointer(record, offset ? offset : (u64)BPF_CORE_READ(file, f_pos), LINE_IS_REMOTE);
  return BPF_CORE_READ(file, f_flags) & OPEN_FLAG_DIRECT ? LINE_IS_ASYNCHRONOUS : 0;
}

INLINE u64 get_send_line_flags(u64 message_flags) {
  return is_nonzero(message_flags & MESSAGE_FLAG_ZEROCOPY) * LINE_IS_ASYNCHRONOUS;
}

// A driver may use any pointer in the argument, also for DMA.
INLINE void add_ioctl_buffers(struct access_record* record, u32 request, u64 argument) {
  if (request == IOCTL_KVM_RUN) record->header.flags |= ACCESSES_ANY_OBJECT;
  const u64 size = request == IOCTL_SG_IO ? SG_IO_ARGUMENT_BYTES : request >> 16 & 0x3fff;
  push_array(record, ELEMENT_POINTER, argument, size / 8, LINE_IS_ASYNCHRONOUS);
}

// The array that is pushed last may use up MAX_SCANNED_ELEMENTS, so the order is random.
INLINE int add_process_vm_buffers(struct access_record* record, const u64* arguments) {
  const bool is_local_first = bpf_get_prandom_u32() & 1;
  if (is_local_first) push_array(record, ELEMENT_IOVEC, arguments[1], arguments[2], 0);
  push_array(record, ELEMENT_IOVEC, arguments[3], arguments[4], LINE_IS_REMOTE);
  return is_local_first ? 0 : push_array(record, ELEMENT_IOVEC, arguments[1], arguments[2], 0);
}

struct system_call {
  u64 number;
  u64 arguments[SYSTEM_CALL_ARGUMENTS];
};

// The buffers behind structures, and those that are accessed without CPU time.
SUBPROGRAM int add_indirect_buffers(struct access_record* record, const struct system_call* call) {
  if (!record || !call) return 0;
  const u64* arguments = call->arguments;
  // clang-format off
  switch (call->number) {
    case __NR_read: case __NR_write:
      return add_pointer(record, arguments[1], inspect_file_transfer(record, arguments[0], 0));
    case __NR_pread64: case __NR_pwrite64:
      return add_pointer(record, arguments[1],
                         inspect_file_transfer(record, arguments[0], arguments[3]));
    case __NR_readv: case __NR_writev:
      return push_array(record, ELEMENT_IOVEC, arguments[1], arguments[2],
                        inspect_file_transfer(record, arguments[0], 0));
    case __NR_preadv: case __NR_pwritev: case __NR_preadv2: case __NR_pwritev2:
      return push_array(record, ELEMENT_IOVEC, arguments[1], arguments[2],
                        inspect_file_transfer(record, arguments[0], arguments[3]));
    case __NR_vmsplice:
      return push_array(record, ELEMENT_IOVEC, arguments[1], arguments[2], LINE_IS_ASYNCHRONOUS);
    case __NR_sendto:
      return add_pointer(record, arguments[1], get_send_line_flags(arguments[3]));
    case __NR_sendmsg: case __NR_recvmsg:
      return push_array(record, ELEMENT_MMSGHDR, arguments[1], 1, get_send_line_flags(arguments[2]));
    case __NR_sendmmsg: case __NR_recvmmsg:
      return push_array(record, ELEMENT_MMSGHDR, arguments[1], (u32)arguments[2],
                        get_send_line_flags(arguments[3]));
    case __NR_process_vm_readv: case __NR_process_vm_writev:
      return add_process_vm_buffers(record, arguments);
    case __NR_ptrace:
      return add_pointer(record, arguments[2], LINE_IS_REMOTE);
    case __NR_io_submit:
      return push_array(record, ELEMENT_IOCB_POINTER, arguments[2], arguments[1],
                        LINE_IS_ASYNCHRONOUS);
    case __NR_bpf:
      return push_array(record, ELEMENT_POINTER, arguments[1], (u32)arguments[2] / 8, 0);
    case __NR_ioctl:
      add_ioctl_buffers(record, arguments[1], arguments[2]);
      return 0;
    default:
      return 0;
  }
  // clang-format on
}

// Does nothing unless the current thread is in a system call.
SUBPROGRAM int add_system_call_buffers(struct access_record* record,
                                       const struct thread_state* thread) {
  if (!record || !thread || thread->registers[R_AX] != IN_SYSTEM_CALL) return 0;
  const u64* registers = thread->registers;
  struct system_call call = {0,
                             {registers[R_DI], registers[R_SI], registers[R_DX], registers[10],
                              registers[8], registers[9]}};
  const struct pt_regs* saved = (const struct pt_regs*)bpf_task_pt_regs(bpf_get_current_task_btf());
  bpf_probe_read_kernel(&call.number, sizeof(u32), &saved->orig_rax);
  const u64 mask = get_pointer_argument_mask(call.number);
  for (int index = 0; index < SYSTEM_CALL_ARGUMENTS; index++)
    add_pointer(record, call.arguments[index] & mask_if(mask >> index & 1), 0);
  return add_indirect_buffers(record, &call);
}
