// The kernel's fields for open files and io_uring, declared as in bpf/kernel_types.h.
#pragma once

#include "bpf/kernel_target.h"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct super_block___io {
  unsigned long s_magic;
};
struct qstr___io {
  const unsigned char* name;
};
struct dentry___io {
  struct qstr___io d_name;
  struct super_block___io* d_sb;
};
struct path___io {
  struct dentry___io* dentry;
};
struct file___io {
  struct path___io f_path;
  unsigned int f_flags;
  long long f_pos;
  void* private_data;
};
struct fdtable___io {
  unsigned int max_fds;
  struct file___io** fd;
};
struct files_struct___io {
  struct fdtable___io* fdt;
};

struct xarray___io {
  void* xa_head;
};
struct io_sq_data___io {
  void* thread;
};
struct io_ring_ctx___io {
  unsigned int flags;
  u32* sq_array;
  void* sq_sqes;
  unsigned int cached_sq_head;
  unsigned int sq_entries;
  void* io_bl;  // Until 6.8, for the provided buffers of the first groups.
  struct xarray___io io_bl_xa;
  struct io_sq_data___io* sq_data;
};
struct io_uring_task___io {
  struct io_ring_ctx___io* last;
};
struct io_wq_work___io {
  int flags;
};
struct io_kiocb___io {
  u8 opcode;
  struct io_ring_ctx___io* ctx;
  struct io_wq_work___io work;
};
struct io_rw___io {
  u64 addr;
  u32 len;
};
struct io_worker___io {
  void* cur_work;
};

struct task_struct___io {
  struct files_struct___io* files;
  struct io_uring_task___io* io_uring;
  struct io_worker___io* worker_private;
};

#pragma clang attribute pop
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

INLINE struct task_struct___io* get_io_task(void) {
  return (struct task_struct___io*)bpf_get_current_task();
}

// Null unless the current thread has `fd` open.
INLINE struct file___io* find_open_file(u32 fd) {
  struct task_struct___io* task = get_io_task();
  struct fdtable___io* table = BPF_CORE_READ(task, files, fdt);
  struct file___io* file = 0;
  if (fd < BPF_CORE_READ(table, max_fds))
    bpf_probe_read_kernel((void*)&file, sizeof(void*), (void*)(BPF_CORE_READ(table, fd) + fd));
  return file;
}
