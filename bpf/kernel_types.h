// The few kernel fields that the programs read. CO-RE finds each by name in the running kernel, so
// the build needs no kernel's BTF. A ___suffix marks another version of the same type.
#pragma once

#include "bpf/portable.h"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct super_block {
  u32 s_dev;
  unsigned long s_magic;
};

struct timespec64 {
  s64 tv_sec;
  long tv_nsec;
};

struct inode {
  unsigned short i_mode;
  struct super_block* i_sb;
  unsigned long i_ino;
  long long i_size;
  s64 i_ctime_sec;
  u32 i_ctime_nsec;
};
struct inode___6_6 {
  struct timespec64 __i_ctime;
};
struct inode___6_1 {
  struct timespec64 i_ctime;
};

struct qstr {
  const unsigned char* name;
};
struct dentry {
  struct dentry* d_parent;
  struct qstr d_name;
  struct super_block* d_sb;
};
struct vfsmount {
  struct dentry* mnt_root;
};
struct mount {
  struct mount* mnt_parent;
  struct dentry* mnt_mountpoint;
  struct vfsmount mnt;
  struct mnt_namespace* mnt_ns;
};
struct path {
  struct vfsmount* mnt;
  struct dentry* dentry;
};

struct file {
  struct path f_path;
  struct inode* f_inode;
};
struct backing_file {
  struct path user_path;
};

struct vm_area_struct {
  unsigned long vm_start;
  unsigned long vm_end;
  struct mm_struct* vm_mm;
  struct {
    unsigned long pgprot;
  } vm_page_prot;
  unsigned long vm_flags;
  unsigned int vm_lock_seq;  // Only in kernels with per-mapping locks, from 6.4.
  struct anon_vma* anon_vma;
  unsigned long vm_pgoff;
  struct file* vm_file;
};

enum maple_type { maple_leaf_64, maple_arange_64 };
struct maple_range_64 {
  unsigned long pivot[15];
  void* slot[16];
};
struct maple_arange_64 {
  unsigned long pivot[9];
  void* slot[10];
};
struct maple_tree {
  void* ma_root;
};

struct atomic_counter {
  s64 counter;
};
struct rw_semaphore {
  struct atomic_counter count;  // Not in real-time kernels.
  struct atomic_counter owner;
};

struct mm_context {
  u64 ctx_id;
  struct atomic_counter tlb_gen;
  void* vdso;
};
struct mm_struct {
  struct maple_tree mm_mt;
  int map_count;
  struct rw_semaphore mmap_lock;
  struct {
    unsigned int sequence;
  } mm_lock_seq;
  unsigned long total_vm;
  unsigned long data_vm;
  unsigned long start_code;
  unsigned long end_code;
  unsigned long start_stack;
  struct mm_context context;
  struct file* exe_file;
};
struct mm_struct___6_4 {
  int mm_lock_seq;
};

struct ns_common {
  unsigned int inum;
};
struct pid_namespace {
  struct ns_common ns;
  struct task_struct* child_reaper;
};
struct nsproxy {
  struct pid_namespace* pid_ns_for_children;
};
struct upid {
  int nr;
  struct pid_namespace* ns;
};
struct pid {
  unsigned int level;
  struct upid numbers[1];
};

struct fxregs_state {
  u32 mxcsr;
};
union fpregs_state {
  struct fxregs_state fxsave;
};
struct fpstate {
  union fpregs_state regs;
};
struct fpu {
  struct fpstate* fpstate;
};
struct thread_struct {
  unsigned long fsbase;
  unsigned long features;  // Only in kernels that support shadow stacks.
  struct fpu fpu;          // Until 6.16, which puts it after the task_struct.
};

struct kernfs_node {
  const char* name;
};
struct cgroup_subsys_state {
  struct cgroup* cgroup;
  struct cgroup_subsys_state* parent;
};
struct cgroup {
  struct cgroup_subsys_state self;
  struct kernfs_node* kn;
};
struct css_set {
  struct cgroup* dfl_cgrp;
};

struct task_struct {
  unsigned int flags;
  char comm[16];
  struct css_set* cgroups;
  struct mm_struct* mm;
  struct nsproxy* nsproxy;
  struct task_struct* real_parent;
  struct task_struct* group_leader;
  u64 start_time;
  struct pid* thread_pid;
  struct thread_struct thread;
};

#pragma clang attribute pop
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

#define ARCH_SHSTK_SHSTK 0x1
#define VM_READ 0x1
#define VM_WRITE 0x2
#define VM_EXEC 0x4
#define VM_SHARED 0x8
#define VM_MAYSHARE 0x80
#define VM_PFNMAP 0x400
#define VM_IO 0x4000
#define VM_ACCOUNT 0x100000
#define PAGE_CACHE_MODE_BITS 0x18  // Write-through and cache-disable.
#define RWSEM_WRITER_LOCKED 0x1
#define RWSEM_OWNER_FLAGS 0x7ULL
#define SECRETMEM_MAGIC 0x5345434d
#define FILE_TYPE_MASK 0xf000
#define FILE_TYPE_REGULAR 0x8000
#define INTERNAL_MOUNT_NAMESPACE (-22)
#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000
#define PAGE_SHIFT 12
#define USER_CS_64 0x33
#define USER_CS_64_XEN 0xe033
