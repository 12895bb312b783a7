// Gives each mapped file an id, and announces it to the daemon.
#pragma once

#include "bpf/kernel_mappings.h"

// The daemon's PID namespace.
const volatile u32 pid_namespace_inode;

u32 last_file_id;

// File records pass the samples that wait, since a file is best opened while its process lives.
struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 1 << 18);
} new_files SEC(".maps");

// The ids of the files that the daemon has heard of.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, MAX_ANNOUNCED_FILES);
  __type(key, struct file_identity);
  __type(value, u32);
} announced_files SEC(".maps");

#define MAX_NAMESPACE_DEPTH 32

// A task's id as the daemon sees it, or 0 if it does not.
SUBPROGRAM int visible_pid(u64 pid_address) {
  struct pid* pid = (struct pid*)pid_address;
  const u32 level = BPF_CORE_READ(pid, level);
  void* numbers = (void*)pid + bpf_core_field_offset(struct pid, numbers);
  NO_UNROLL
  for (u64 depth = 0; depth <= MAX_NAMESPACE_DEPTH && depth <= opaque(level); depth++) {
    struct upid* number = numbers + depth * bpf_core_type_size(struct upid);
    if (BPF_CORE_READ(number, ns, ns.inum) == pid_namespace_inode) return BPF_CORE_READ(number, nr);
  }
  return 0;
}

INLINE void identify_thread(u32* pid, u32* tid) {
  struct task_struct* task = bpf_get_current_task_btf();
  *tid = visible_pid((u64)BPF_CORE_READ(task, thread_pid));
  *pid = visible_pid((u64)BPF_CORE_READ(task, group_leader, thread_pid));
}

SUBPROGRAM int identify_file(struct file_identity* identity, u64 file_address) {
  if (!identity) return 0;
  *identity = (struct file_identity){};
  struct file* file = (struct file*)file_address;
  if (!file) return 0;
  struct inode* inode = BPF_CORE_READ(file, f_inode);
  identity->inode = BPF_CORE_READ(inode, i_ino);
  identity->size = BPF_CORE_READ(inode, i_size);
  identity->device = BPF_CORE_READ(inode, i_sb, s_dev);
  struct timespec64* changed = 0;
  if (bpf_core_field_exists(inode->i_ctime_sec)) {
    identity->change_seconds = BPF_CORE_READ(inode, i_ctime_sec);
    identity->change_nanoseconds = BPF_CORE_READ(inode, i_ctime_nsec);
  } else {
    changed = bpf_core_field_exists(struct inode___6_6, __i_ctime)
                  ? &((struct inode___6_6*)inode)->__i_ctime
                  : &((struct inode___6_1*)inode)->i_ctime;
    identity->change_seconds = BPF_CORE_READ(changed, tv_sec);
    identity->change_nanoseconds = BPF_CORE_READ(changed, tv_nsec);
  }
  // The top bit only says whether someone has looked at the time.
  identity->change_nanoseconds &= 0x3fffffff;
  return 0;
}

INLINE struct mount* get_mount(struct path* path) {
  return (void*)BPF_CORE_READ(path, mnt) - bpf_core_field_offset(struct mount, mnt);
}

// Returns the offset in a struct file of the path by which it was opened. From Linux 6.7, a mapping
// of an overlay's file refers to the layer, through an internal mount.
SUBPROGRAM int get_user_path_offset(u64 file_address) {
  struct file* file = (struct file*)file_address;
  if (bpf_core_field_exists(struct backing_file, user_path)) {
    struct mount* mount = get_mount(&file->f_path);
    struct dentry* dentry = BPF_CORE_READ(file, f_path.dentry);
    if ((long)BPF_CORE_READ(mount, mnt_ns) == INTERNAL_MOUNT_NAMESPACE &&
        BPF_CORE_READ(dentry, d_parent) != dentry)
      return bpf_core_field_offset(struct backing_file, user_path);
  }
  return bpf_core_field_offset(struct file, f_path);
}

INLINE bool terminate_path(struct file_paths* paths) {
  paths->components[wrap(paths->size++, MAX_PATH_BYTES)] = 0;
  return true;
}

#define MAX_PATH_STEPS 64

// Appends the path of a struct path: in its mount namespace, or else in its file system. Returns
// false if the path is truncated.
SUBPROGRAM int append_path(struct file_paths* paths, u64 path_address, u64 is_in_namespace) {
  if (!paths) return false;
  struct path* path = (struct path*)path_address;
  struct dentry* dentry = BPF_CORE_READ(path, dentry);
  struct mount* mount = is_in_namespace ? get_mount(path) : 0;
  NO_UNROLL
  for (int step = 0; step < MAX_PATH_STEPS && paths->size < MAX_PATH_BYTES; step++) {
    // A read through a null `mount` yields null.
    if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
      struct mount* parent = BPF_CORE_READ(mount, mnt_parent);
      if (parent == mount) return terminate_path(paths);
      dentry = BPF_CORE_READ(mount, mnt_mountpoint);
      mount = parent;
      continue;
    }
    if (BPF_CORE_READ(dentry, d_parent) == dentry) return terminate_path(paths);
    const void* name = BPF_CORE_READ(dentry, d_name.name);
    const long size = bpf_probe_read_kernel_str(
        &paths->components[wrap(paths->size, MAX_PATH_BYTES)], MAX_COMPONENT_BYTES, name);
    if (size <= 1) return false;
    paths->size += size;
    dentry = BPF_CORE_READ(dentry, d_parent);
  }
  return false;
}

INLINE void describe_paths(struct file_paths* paths, u64 file) {
  if (append_path(paths, file + get_user_path_offset(file), true))
    append_path(paths, file + bpf_core_field_offset(struct file, f_path), false);
  paths->device = BPF_CORE_READ((struct file*)file, f_path.dentry, d_sb, s_dev);
  struct task_struct* task = (struct task_struct*)bpf_get_current_task();
  paths->parent_pid = visible_pid((u64)BPF_CORE_READ(task, real_parent, group_leader, thread_pid));
  paths->namespace_init_pid =
      visible_pid((u64)BPF_CORE_READ(task, nsproxy, pid_ns_for_children, child_reaper, thread_pid));
}

// The id of `file`, which is null for the vDSO. The caller has set the scratch record's `start`,
// `end` and `is_speculative`.
SUBPROGRAM int get_file_id(u64 file) {
  struct kernel_copy* copy = own_kernel_copy();
  if (!copy) return NO_FILE;
  struct file_announcement* announcement = &copy->file;
  struct file_record* record = &announcement->record;
  identify_file(&record->identity, file);
  const u32* known = bpf_map_lookup_elem(&announced_files, &record->identity);
  const u32 id = known ? *known : NO_FILE;
  if (known && !(id & ANNOUNCE_AGAIN)) return (int)id;

  // Announcing first means that no sample precedes its file. If two CPUs race, the file has two
  // ids.
  record->type = RECORD_FILE;
  record->file = known ? id & ~ANNOUNCE_AGAIN : __sync_add_and_fetch(&last_file_id, 1);
  identify_thread(&record->pid, &record->tid);
  announcement->paths.size = 0;
  if (file) describe_paths(&announcement->paths, file);
  const u64 size = opaque(__builtin_offsetof(struct file_announcement, paths.components) +
                          announcement->paths.size);
  if (size > sizeof *announcement ||
      bpf_ringbuf_output(&new_files, announcement, size, BPF_RB_FORCE_WAKEUP))
    return NO_FILE;
  bpf_map_update_elem(&announced_files, &record->identity, &record->file,
                      known ? BPF_EXIST : BPF_NOEXIST);
  return (int)record->file;
}

// The id of the file of the mapping in `copy`.
INLINE u32 get_mapped_file_id(struct kernel_copy* copy, bool is_speculative) {
  copy->file.record.start = COPIED(copy, struct vm_area_struct, vm_start);
  copy->file.record.end = COPIED(copy, struct vm_area_struct, vm_end);
  copy->file.record.is_speculative = is_speculative;
  return get_file_id(COPIED(copy, struct vm_area_struct, vm_file));
}

// The id of the executable, even if no mapping of it is left.
INLINE u32 get_executable_id(void) {
  struct kernel_copy* copy = own_kernel_copy();
  struct task_struct* task = bpf_get_current_task_btf();
  const u64 file = (u64)BPF_CORE_READ(task, mm, exe_file);
  if (!copy || !file) return NO_FILE;
  copy->file.record.start = copy->file.record.end = copy->file.record.is_speculative = 0;
  return get_file_id(file);
}
