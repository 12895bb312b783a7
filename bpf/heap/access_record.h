// The record of one sample's accesses, and the state for building it.
#pragma once

#include "bpf/heap/identity.h"
#include "bpf/x86/noted_accesses.h"

// The elements of an array in the target's memory, each of which leads to buffers.
enum element_kind { ELEMENT_IOVEC, ELEMENT_MMSGHDR, ELEMENT_IOCB_POINTER, ELEMENT_POINTER };

struct pending_array {
  u64 address;
  u32 length;
  u32 next_index;
  u32 remaining_count;
  u16 kind;
  u16 line_flags;
};

#define MAX_PENDING_ARRAYS 64
struct access_record {
  struct access_header header;
  struct accessed_line lines[MAX_ACCESSED_LINES];
  // The rest is not sent.
  struct pending_array pending[MAX_PENDING_ARRAYS];  // A stack.
  u64 pending_count;
  u64 word;  // The result of read_aligned_word().
};

// Branches here would multiply the verifier's work, so every entry is written, and `is_kept`
// decides whether the next one overwrites it.
INLINE void add_line(struct access_record* record, u64 address, u64 accesses, u64 is_kept) {
  const u64 index = wrap(record->header.line_count, MAX_ACCESSED_LINES);
  record->lines[index].address = address;
  record->lines[index].counts.all = accesses;
  record->header.line_count += is_kept & is_nonzero(MAX_ACCESSED_LINES - 1 - index);
}

INLINE void add_pointer_line(struct access_record* record, u64 pointer, u64 line_flags) {
  add_line(record, (pointer & ~(u64)(LINE_BYTES - 1)) | line_flags, 0, is_user_address(pointer));
}

// Reports that the object at `pointer`, if there is one, may be accessed at any rate.
SUBPROGRAM int add_pointer(struct access_record* record, u64 pointer, u64 line_flags) {
  if (record) add_pointer_line(record, pointer, line_flags);
  return 0;
}

// Sets record->word to the aligned word that contains `address`, or to zero if it is unreadable.
SUBPROGRAM int read_aligned_word(struct access_record* record, struct shadow_memory* memory,
                                 u64 address) {
  if (!record || !memory) return 0;
  struct value value = {0, 0};
  load_in_line(memory, address & ~7ULL, 0, &value);
  record->word = value.bits & ~value.unknown;
  return 0;
}

INLINE u64 read_word(struct access_record* record, struct shadow_memory* memory, u64 address) {
  read_aligned_word(record, memory, address);
  return record->word;
}
