// The sampled thread's address space, as the interpreter and the stack walk see it.
#pragma once

#include "bpf/records.h"

enum region_access {
  ACCESS_READ = 1,
  ACCESS_WRITE = 2,
  ACCESS_EXECUTE = 4,
  ACCESS_DEVICE = 8,   // Never read: a device, where that has side effects, or a secret.
  ACCESS_SHARED = 16,  // Other address spaces may map the same pages.
  // These two are for location_in().
  ACCESS_UNRESOLVED = 1 << 8,  // Code whose file has not been looked up yet.
  ACCESS_UNVERIFIED = 1 << 9,  // Code whose bytes may differ from its file's.
};

struct region {
  u64 start;
  u64 end;
  u64 load_bias;  // Address minus file offset.
  u32 file;       // NO_FILE unless this is a file's code, and location_in() has seen it.
  u32 access;
};

#define MAX_REGIONS 16
struct target {
  u64 regions_seen;
  // A cache, then the code regions that were evicted from it during this sample.
  struct region regions[2 * MAX_REGIONS];
  u64 evicted_count;
};

// The kernel supplies these in kernel_target.h; tests supply their own.
#ifdef __bpf__
#define SUPPLIED INLINE
#else
#define SUPPLIED
#endif
// Called before a sample's first describe_region().
SUPPLIED void begin_region_lookups(void);
SUPPLIED int describe_region(struct region* region, u64 address);
SUPPLIED bool read_target(void* bytes, u32 size, u64 address);
// For a region with ACCESS_UNRESOLVED or ACCESS_UNVERIFIED, which it may update: whether the code
// at `address` is that of `region->file`.
#ifdef __bpf__
SUBPROGRAM
#endif
int verify_code(struct region* region, u64 address);

// Returns the index of the cache's next entry.
SUBPROGRAM int take_region_slot(struct target* target) {
  if (!target) return 0;
  if (target->regions_seen == 0) {
    target->evicted_count = 0;
    begin_region_lookups();
  }
  const u64 index = wrap(target->regions_seen, MAX_REGIONS);
  if (target->regions_seen >= MAX_REGIONS && target->regions[index].file != NO_FILE)
    target->regions[MAX_REGIONS + wrap(target->evicted_count++, MAX_REGIONS)] =
        target->regions[index];
  return (int)index;
}

SUBPROGRAM int find_region_index(struct target* target, u64 address) {
  if (!target) return -1;
  NO_UNROLL
  for (u64 index = 0; index < MAX_REGIONS && index < opaque(target->regions_seen); index++) {
    const struct region* region = &target->regions[index];
    if (address - region->start < region->end - region->start) return (int)index;
  }
  const u64 index = wrap(take_region_slot(target), MAX_REGIONS);
  if (!describe_region(&target->regions[index], address)) return -1;
  target->regions_seen++;
  return (int)index;
}

// Null if nothing is mapped there. Valid until the next call.
INLINE const struct region* find_region(struct target* target, u64 address) {
  const int index = find_region_index(target, address);
  return index < 0 ? nullptr : &target->regions[wrap(index, MAX_REGIONS)];
}

// `region` is a result of find_region(), so a mutable entry of its cache. A file is resolved
// here because the call chains that look up data are too deep for it.
INLINE struct code_location location_in(const struct region* region, u64 address) {
  struct code_location location = {NO_FILE, 0};
  if (!region || ((region->access & (ACCESS_UNRESOLVED | ACCESS_UNVERIFIED)) &&
                  !verify_code((struct region*)region, address)))
    return location;
  if (region->file != NO_FILE) {
    location.file = region->file;
    location.offset = (u32)(address - region->load_bias);
  }
  return location;
}
