// Finds the buffers that the kernel reaches through arrays in the target's memory.
#pragma once

#include "bpf/heap/access_record.h"

// The kernel's limit for iovec and mmsghdr arrays.
#define MAX_ARRAY_LENGTH 1024
// For one sample. A longer array is scanned from a random index, so that no element is always
// skipped.
#define MAX_SCANNED_ELEMENTS 400

// The layouts of the x86-64 system call interface.
enum { IOVEC_BYTES = 16 };
enum { MSGHDR_IOV = 16, MSGHDR_IOVLEN = 24, MSGHDR_CONTROL = 32, MMSGHDR_BYTES = 64 };
enum { IOCB_OPCODE = 16, IOCB_BUF = 24, IOCB_NBYTES = 32 };
enum { IOCB_OPCODE_PREADV = 7, IOCB_OPCODE_PWRITEV = 8 };

SUBPROGRAM int push_array(struct access_record* record, u64 kind, u64 address, u64 length,
                          u64 line_flags) {
  if (!record || length == 0 || record->pending_count >= MAX_PENDING_ARRAYS) return 0;
  if (length > MAX_ARRAY_LENGTH) length = MAX_ARRAY_LENGTH;
  const u32 first_index = bpf_get_prandom_u32() % length;
  record->pending[wrap(record->pending_count++, MAX_PENDING_ARRAYS)] =
      (struct pending_array){address, length, first_index, length, kind, line_flags};
  // Not add_pointer(), which would be the ninth frame of a call chain.
  add_pointer_line(record, address, line_flags & LINE_IS_REMOTE ? 0 : line_flags);
  return 0;
}

// Returns false if no element was left.
SUBPROGRAM int scan_next_element(struct access_record* record, struct shadow_memory* memory) {
  if (!record || !memory || record->pending_count == 0) return false;
  struct pending_array* array =
      &record->pending[wrap(record->pending_count - 1, MAX_PENDING_ARRAYS)];
  const u64 index = array->next_index++ % array->length;
  const u64 kind = array->kind, line_flags = array->line_flags;
  if (--array->remaining_count == 0) record->pending_count--;

  if (kind == ELEMENT_MMSGHDR) {
    const u64 message = array->address + index * MMSGHDR_BYTES;
    add_pointer(record, read_word(record, memory, message + MSGHDR_CONTROL), line_flags);
    const u64 vectors = read_word(record, memory, message + MSGHDR_IOV);
    push_array(record, ELEMENT_IOVEC, vectors, read_word(record, memory, message + MSGHDR_IOVLEN),
               line_flags);
    return true;
  }
  u64 pointer =
      read_word(record, memory, array->address + index * (kind == ELEMENT_IOVEC ? IOVEC_BYTES : 8));
  if (kind == ELEMENT_IOCB_POINTER) {
    const u64 request = pointer;
    pointer = read_word(record, memory, request + IOCB_BUF);
    const u16 opcode = read_word(record, memory, request + IOCB_OPCODE);
    if (opcode == IOCB_OPCODE_PREADV || opcode == IOCB_OPCODE_PWRITEV) {
      push_array(record, ELEMENT_IOVEC, pointer, read_word(record, memory, request + IOCB_NBYTES),
                 line_flags);
      return true;
    }
  }
  add_pointer(record, pointer, line_flags);
  return true;
}

// Overwrites `memory`.
INLINE void scan_pending_arrays(struct access_record* record, struct shadow_memory* memory) {
  if (record->pending_count == 0) return;
  clear_shadow_memory(memory);
  NO_UNROLL
  for (int count = 0; count < MAX_SCANNED_ELEMENTS && scan_next_element(record, memory); count++) {
  }
}
