// Looks up the current process's mappings in the kernel's own tree. bpf_find_vma() works only once
// per interrupt, so the tree is read without its lock and the result is checked.
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/kernel_types.h"

#include "bpf/file_records.h"
#include "bpf/target.h"
#include "bpf/text_queries.h"

// Addresses that were safe to read when the address space had this version.
struct readable_range {
  u64 version;
  u64 start;
  u64 size;
};

// One read of a whole kernel object is much cheaper than a read per field.
#define KERNEL_COPY_BYTES 256
struct kernel_copy {
  u64 words[KERNEL_COPY_BYTES / 8];
  struct readable_range readable;
  // Too large for the stack this deep in a call chain. Linux 6.1 takes no map key from a global
  // function's argument, so functions that use these call own_kernel_copy() themselves.
  u64 chunk[TEXT_CHUNK_BYTES / 8];
  struct text_query_record request;
  struct text_answer answer;
  struct file_announcement file;
};

// A program that does not run in an interrupt defines these two itself.
#ifdef IS_PREEMPTIBLE
INLINE struct kernel_copy* own_kernel_copy(void);
INLINE bool stays_mapped(const struct region* region);
#else
struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, u32);
  __type(value, struct kernel_copy);
} kernel_copies SEC(".maps");

INLINE struct kernel_copy* own_kernel_copy(void) {
  const u32 zero = 0;
  return bpf_map_lookup_elem(&kernel_copies, &zero);
}

INLINE bool stays_mapped(const struct region* region __attribute__((unused))) { return true; }
#endif

#define COPIED(copy, type, field) ((copy)->words[bpf_core_field_offset(type, field) / 8])

#define MAPLE_MAX_HEIGHT 8
#define MAPLE_NODE_MASK 255ULL

// Replaces *entry, a node, by its slot that covers `address`.
SUBPROGRAM int descend_maple_node(u64* entry, struct kernel_copy* copy, u64 address) {
  if (!entry || !copy) return false;
  const bool has_gaps = (*entry >> 3 & 15) == bpf_core_enum_value(enum maple_type, maple_arange_64);
  // Both kinds of node are a parent pointer, N - 1 pivots and N slots.
  const u64 slots = (has_gaps ? bpf_core_field_offset(struct maple_arange_64, slot)
                              : bpf_core_field_offset(struct maple_range_64, slot)) /
                    8;
  if (slots > 16 ||
      bpf_probe_read_kernel(copy, 16 * slots, (const void*)(*entry & ~MAPLE_NODE_MASK)))
    return false;
  u64 index = 0;
  NO_UNROLL
  for (; index < 15 && index < slots - 1; index++) {
    const u64 pivot = copy->words[1 + index];
    if (pivot >= address || (pivot == 0 && index > 0)) break;
  }
  *entry = copy->words[wrap(slots + index, 32)];
  return true;
}

// Leaves a copy of the mapping's vm_area_struct in `copy`.
INLINE bool copy_mapping(struct kernel_copy* copy, struct mm_struct* mm, u64 address) {
  u64 entry = (u64)mm->mm_mt.ma_root;
  NO_UNROLL
  for (int depth = 0;; depth++) {
    const bool is_leaf = (entry >> 3 & 15) == bpf_core_enum_value(enum maple_type, maple_leaf_64);
    if (depth == MAPLE_MAX_HEIGHT || !descend_maple_node(&entry, copy, address) || !entry)
      return false;
    if (is_leaf) break;
  }
  const u64 size = bpf_core_type_size(struct vm_area_struct);
  return !bpf_probe_read_kernel(copy, size < KERNEL_COPY_BYTES ? size : KERNEL_COPY_BYTES,
                                (const void*)entry) &&
         COPIED(copy, struct vm_area_struct, vm_mm) == (u64)mm &&
         COPIED(copy, struct vm_area_struct, vm_start) <= address &&
         COPIED(copy, struct vm_area_struct, vm_end) > address;
}

// For call chains that have a frame to spare, but no stack.
SUBPROGRAM int copy_own_mapping(struct kernel_copy* copy, u64 address) {
  return copy && copy_mapping(copy, bpf_get_current_task_btf()->mm, address);
}

// The functions below describe the mapping that copy_mapping() left in `copy`.

INLINE u64 get_load_bias(const struct kernel_copy* copy) {
  const u64 has_file = is_nonzero(COPIED(copy, struct vm_area_struct, vm_file));
  return COPIED(copy, struct vm_area_struct, vm_start) -
         (COPIED(copy, struct vm_area_struct, vm_pgoff) << PAGE_SHIFT & mask_if(has_file));
}

// Reading a device can have side effects, and memfd_secret's contents must never be copied.
INLINE bool is_device_or_secret(const struct kernel_copy* copy) {
  const u64 flags = COPIED(copy, struct vm_area_struct, vm_flags);
  if ((flags & (VM_IO | VM_PFNMAP)) ||
      (COPIED(copy, struct vm_area_struct, vm_page_prot) & PAGE_CACHE_MODE_BITS))
    return true;
  // The kernel allows only shared mappings of secret memory.
  struct file* file = (struct file*)COPIED(copy, struct vm_area_struct, vm_file);
  return file && (flags & (VM_SHARED | VM_MAYSHARE)) &&
         BPF_CORE_READ(file, f_inode, i_sb, s_magic) == SECRETMEM_MAGIC;
}

// Whether it maps a regular file as a loader maps a binary's segments.
INLINE bool is_private_file_mapping(const struct kernel_copy* copy) {
  struct file* file = (struct file*)COPIED(copy, struct vm_area_struct, vm_file);
  return file &&
         !(COPIED(copy, struct vm_area_struct, vm_flags) & (VM_SHARED | VM_IO | VM_PFNMAP)) &&
         (BPF_CORE_READ(file, f_inode, i_mode) & FILE_TYPE_MASK) == FILE_TYPE_REGULAR;
}
