// What the daemon has prepared about the sampled files. It writes these through a shared mapping
// while BPF reads them, so it only appends, and publishes an entry after what the entry refers to.
#pragma once

#include "bpf/records.h"
#include "bpf/x86/unwind_rule.h"
#include "bpf/x86/uop.h"

#define MAX_UOPS (1 << 21)
#define INDEX_BITS 19
#define INDEX_SLOTS (1 << INDEX_BITS)
#define MAX_INDEX_PROBES 32
#define MAX_UNWIND_ROWS (1 << 22)
#define MAX_UNWIND_RULES (1 << 16)

// An entry for each instruction would take more room than its micro-ops. So one stands for those
// that start in a granule of the file, and within so many micro-ops of the first.
#define GRANULE_BYTES 32
#define MAX_UOPS_SEARCHED 32

// Unwind rows are loaded and searched a block of the file at a time.
#define UNWIND_BLOCK_BITS 12

// A rule holds from `offset` in the block up to the next row's. A block's rows follow one that
// holds their number in `offset`.
struct unwind_row {
  u16 offset;
  u16 rule;
};

struct index_slot {
  u64 key;  // Zero if free.
  u32 position;
  u32 bits;  // For a granule, the bytes at which those instructions start. Otherwise all are set.
};

// File ids that are equal modulo this share an entry.
#define FILE_FLAG_SLOTS (1 << 16)

struct code_tables {
  struct uop uops[MAX_UOPS];
  struct index_slot index[INDEX_SLOTS];
  struct unwind_row rows[MAX_UNWIND_ROWS];
  struct unwind_rule rules[MAX_UNWIND_RULES];
  // Set before any other entry of the file is published.
  u8 can_set_rounding_mode[FILE_FLAG_SLOTS];
  // Odd while the daemon empties the tables. A sample that saw it change is dropped.
  u64 epoch;
};

INLINE u64 is_rounding_mode_setter(const struct code_tables* tables, u32 file) {
  return tables->can_set_rounding_mode[wrap(file, FILE_FLAG_SLOTS)];
}

// Leads to instructions that start in a granule. There may be several such entries.
INLINE u64 granule_key(struct code_location at) {
  return (u64)at.file << 32 | at.offset / GRANULE_BYTES;
}
INLINE u32 bit_in_granule(struct code_location at) { return 1U << at.offset % GRANULE_BYTES; }

#define IS_UNWIND_KEY (1ULL << 63)

// Leads to a block's rows.
INLINE u64 unwind_key(struct code_location at) {
  return IS_UNWIND_KEY | (u64)at.file << 32 | at.offset >> UNWIND_BLOCK_BITS;
}

INLINE u64 home_slot(u64 key) { return key * 0x9e3779b97f4a7c15 >> (64 - INDEX_BITS); }

// Returns 0, which is no valid position, if no entry has both the key and one of `bits`.
INLINE u32 find_in_index(const struct code_tables* tables, u64 key, u32 bits) {
  const u64 home = home_slot(key);
  NO_UNROLL
  for (u64 probe = 0; probe < MAX_INDEX_PROBES; probe++) {
    const volatile struct index_slot* slot = &tables->index[wrap(home + probe, INDEX_SLOTS)];
    const u64 found = slot->key;
    if (found == key && (slot->bits & bits)) return slot->position;
    if (found == 0) break;
  }
  return 0;
}

// The position of the row that counts the rows of the block around `offset`, or 0.
SUBPROGRAM int find_unwind_block(const struct code_tables* tables, u32 file, u32 offset) {
  const struct code_location at = {file, offset};
  return tables ? (int)find_in_index(tables, unwind_key(at), ~0U) : 0;
}

// The position of an instruction's first micro-op, or 0.
SUBPROGRAM int find_instruction(const struct code_tables* tables, u32 file, u32 offset) {
  const struct code_location at = {file, offset};
  if (!tables) return 0;
  const u64 first = opaque(find_in_index(tables, granule_key(at), bit_in_granule(at)));
  if (first == 0) return 0;
  NO_UNROLL
  for (u64 step = 0; step < MAX_UOPS_SEARCHED; step++) {
    if (tables->uops[wrap(first + step, MAX_UOPS)].offset == offset) return (int)(first + step);
  }
  return 0;
}
