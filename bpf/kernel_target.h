// Describes the current process's mappings straight from the kernel's own tree, so that fork, exec,
// dlopen and a new device mapping need no tracking.
#pragma once

#include "bpf/kernel_mappings.h"

#include "bpf/code_tables.h"
#include "bpf/copied_text.h"
#include "bpf/guarded_read.h"
#include "bpf/kernel_files.h"

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 1 << 23);
} records SEC(".maps");

// What the daemon has prepared about those files.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(u32));
  __uint(value_size, sizeof(struct code_tables));
} tables SEC(".maps");

INLINE int describe_region(struct region* region, u64 address) {
  struct kernel_copy* copy = own_kernel_copy();
  struct task_struct* task = bpf_get_current_task_btf();
  struct mm_struct* mm = task->mm;
  if (!copy || !copy_mapping(copy, mm, address)) return false;

  const u64 flags = COPIED(copy, struct vm_area_struct, vm_flags);
  region->start = COPIED(copy, struct vm_area_struct, vm_start);
  region->end = COPIED(copy, struct vm_area_struct, vm_end);
  region->load_bias = get_load_bias(copy);
  _Static_assert(VM_READ == ACCESS_READ && VM_WRITE == ACCESS_WRITE && VM_EXEC == ACCESS_EXECUTE,
                 "");
  region->access = flags & (VM_READ | VM_WRITE | VM_EXEC);
  if (is_device_or_secret(copy)) region->access |= ACCESS_DEVICE;
  if (flags & VM_SHARED) region->access |= ACCESS_SHARED;
  if (!stays_mapped(region)) region->access &= ~ACCESS_READ;
  region->file = NO_FILE;
  if ((region->access & (ACCESS_EXECUTE | ACCESS_DEVICE)) == ACCESS_EXECUTE)
    region->access |= ACCESS_UNRESOLVED;
  return true;
}

// Sets the file of `region` from its own mapping. Returns false if it may be a copy of other code.
SUBPROGRAM int identify_code(struct region* region) {
  struct kernel_copy* copy = own_kernel_copy();
  struct mm_struct* mm = bpf_get_current_task_btf()->mm;
  if (!region || !copy) return true;
  // Usually describe_region() has just left the mapping in `copy`.
  if (COPIED(copy, struct vm_area_struct, vm_start) != region->start &&
      (!copy_own_mapping(copy, region->start) || get_load_bias(copy) != region->load_bias))
    return true;
  if (region->start != (u64)mm->context.vdso && !is_private_file_mapping(copy)) return false;
  if ((region->end - region->load_bias) >> MAX_OFFSET_BITS) return false;
  copy->request.query.file = region->file = get_mapped_file_id(copy, false);
  const u32* cause = bpf_map_lookup_elem(&unparsed_files, &copy->request.query.file);
  if (cause) {
    if (*cause == UNPARSED_NOT_A_BINARY) region->file = NO_FILE;
    return false;
  }
  // VM_ACCOUNT remains from when the mapping was writable, and a write creates the anon_vma.
  if ((COPIED(copy, struct vm_area_struct, vm_flags) & (VM_WRITE | VM_ACCOUNT)) &&
      COPIED(copy, struct vm_area_struct, anon_vma))
    region->access |= ACCESS_UNVERIFIED;
  return true;
}

SUBPROGRAM int verify_code(struct region* region, u64 address) {
  if (!region) return false;
  if (region->access & ACCESS_UNRESOLVED) {
    region->access &= ~ACCESS_UNRESOLVED;
    if (!identify_code(region)) resolve_copied_text(region);
  }
  return !(region->access & ACCESS_UNVERIFIED) || verify_chunk(region, address);
}

// The file id of the current process's executable.
SUBPROGRAM int find_executable_id(struct target* target) {
  if (!target) return NO_FILE;
  struct task_struct* task = bpf_get_current_task_btf();
  const u64 address = BPF_CORE_READ(task, mm, start_code);
  const u32 file = location_in(find_region(target, address), address).file;
  return (int)(file != NO_FILE ? file : get_executable_id());
}
