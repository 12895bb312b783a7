// Turns the CPU's branch records (Intel LBR, AMD BRS and LbrExtV2) into a sample's branches.
#pragma once

#include "bpf/target.h"

#define MAX_HARDWARE_BRANCHES 32
// perf_branch_entry.spec, and PERF_BR_SPEC_WRONG_PATH.
#define SPECULATION_MASK (3ULL << 24)
#define SPECULATION_WRONG_PATH (1ULL << 24)

// Laid out like perf_branch_entry, newest first.
struct hardware_branches {
  struct {
    u64 from;
    u64 to;
    u64 details;
  } entries[MAX_HARDWARE_BRANCHES];
};

// Returns 1 if it left the entry out: Zen 4 and 5 also record branches that did not retire.
SUBPROGRAM int append_hardware_branch(struct sample_record* sample, struct target* target, u64 from,
                                      u64 to, u64 details) {
  if (!sample || !target) return 0;
  if ((details & SPECULATION_MASK) == SPECULATION_WRONG_PATH) return 1;
  const struct code_location source = location_in(find_region(target, from), from);
  append_branch(sample, source, location_in(find_region(target, to), to));
  return 0;
}

// Returns the number of wrong-path entries, which it leaves out.
INLINE u64 append_hardware_branches(struct sample_record* sample, struct target* target,
                                    const struct hardware_branches* branches, u64 count) {
  u64 wrong_path_count = 0;
  NO_UNROLL
  for (int index = MAX_HARDWARE_BRANCHES - 1; index >= 0; index--) {
    if ((u64)index >= opaque(count)) continue;
    wrong_path_count +=
        append_hardware_branch(sample, target, branches->entries[index].from,
                               branches->entries[index].to, branches->entries[index].details);
  }
  return wrong_path_count;
}
