// Reads the current process's memory, but not a device's or memfd_secret's.
//
// Another thread can replace a mapping during a sample, and need not wait for this CPU: some TLB
// flushes send no interrupt, and replacing pages that are not resident needs no flush. So each read
// checks that the address space is unchanged, and otherwise looks its mapping up again.
#pragma once

#include "bpf/kernel_mappings.h"

#define UNSTABLE_VERSION 0

INLINE bool has_lock_sequence(struct mm_struct* mm) {
  return bpf_core_field_exists(mm->mm_lock_seq.sequence) ||
         bpf_core_field_exists(((struct mm_struct___6_4*)mm)->mm_lock_seq);
}

// Counts the releases of the lock that writers of mappings take.
INLINE u32 get_lock_sequence(struct mm_struct* mm) {
  return bpf_core_field_exists(mm->mm_lock_seq.sequence)
             ? mm->mm_lock_seq.sequence
             : (u32)((struct mm_struct___6_4*)mm)->mm_lock_seq;
}

INLINE bool has_writer(struct mm_struct* mm) {
  return bpf_core_field_exists(mm->mmap_lock.count.counter) &&
         (mm->mmap_lock.count.counter & RWSEM_WRITER_LOCKED);
}

// Changes when a mapping does, and is UNSTABLE_VERSION meanwhile.
INLINE u64 get_mappings_version(void) {
  struct mm_struct* mm = bpf_get_current_task_btf()->mm;
  if (has_writer(mm)) return UNSTABLE_VERSION;
  // Without a sequence: every kind of flush advances tlb_gen, and a device is not counted as data.
  const u64 changes = has_lock_sequence(mm)
                          ? get_lock_sequence(mm)
                          : mm->context.tlb_gen.counter + ((u64)mm->map_count << 16) +
                                mm->total_vm * 0x9e3779b97f4a7c15 +
                                mm->data_vm * 0xc2b2ae3d27d4eb4f;
  return (changes + (mm->context.ctx_id << 32)) << 1 | 1;
}

// Whether another thread is changing the mapping in `copy`. From Linux 6.12, the tree keeps an old
// mapping until a driver has installed the pages of the new one.
INLINE bool is_being_changed(const struct kernel_copy* copy, struct mm_struct* mm) {
  if (!has_lock_sequence(mm) || !has_writer(mm)) return false;
  const u32* sequence =
      (const void*)copy + bpf_core_field_offset(struct vm_area_struct, vm_lock_seq);
  return *sequence == get_lock_sequence(mm) &&
         (mm->mmap_lock.owner.counter & ~RWSEM_OWNER_FLAGS) != bpf_get_current_task();
}

SUBPROGRAM int look_up_readable_range(struct kernel_copy* copy, u64 address, u64 version) {
  if (!copy) return false;
  struct mm_struct* mm = bpf_get_current_task_btf()->mm;
  if (!copy_mapping(copy, mm, address) || is_device_or_secret(copy) || is_being_changed(copy, mm))
    return false;
  copy->readable.version = version;
  copy->readable.start = COPIED(copy, struct vm_area_struct, vm_start);
  copy->readable.size = COPIED(copy, struct vm_area_struct, vm_end) - copy->readable.start;
  return true;
}

INLINE bool is_readable(struct kernel_copy* copy, u64 address, u32 size) {
  const u64 version = get_mappings_version();
  const struct readable_range* range = &copy->readable;
  if (UNLIKELY(version == UNSTABLE_VERSION || version != range->version ||
               address - range->start >= range->size) &&
      !look_up_readable_range(copy, address, version))
    return false;
  return address - range->start + size <= range->size;
}

// The sampler checks an address's region before it reads, which suffices while the version holds.
// A probe's program also reads operands whose regions it has not looked up.
INLINE void begin_region_lookups(void) {
#ifndef IS_PREEMPTIBLE
  struct kernel_copy* copy = own_kernel_copy();
  if (copy) copy->readable = (struct readable_range){get_mappings_version(), 0, ~0ULL};
#endif
}

INLINE bool read_target(void* bytes, u32 size, u64 address) {
  struct kernel_copy* copy = own_kernel_copy();
  if (!copy || !is_readable(copy, address, size) ||
      bpf_probe_read_user(bytes, size, (const void*)address))
    return false;
  if (LIKELY(is_readable(copy, address, size))) return true;
  // This CPU stalled between the check and the read.
  bpf_probe_read_kernel(bytes, size, 0);  // A failed read zeroes its destination.
  return false;
}
