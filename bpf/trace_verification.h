// Truncates a trace where it enters code that differs from its file. The interpreter cannot tell:
// it follows direct branches through the file's micro-ops, with no look at the address space.
#pragma once

#include "bpf/kernel_target.h"

#define VERIFIED_CHUNK_SLOTS 64
// A branch's displacement may lie in the next chunk.
#define MAX_BRANCH_TAIL_BYTES 5

struct trace_verifier {
  struct code_location range_start;  // A range is a straight run of instructions.
  u32 range_index;
  u32 is_range_started;  // Whether the range is verified up to `end`, and goes on past it.
  // The file offsets that were verified last.
  u32 file;
  u64 begin;
  u64 end;
  u64 load_bias;
  u64 chunk_addresses[VERIFIED_CHUNK_SLOTS];  // Verified during this sample.
};

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, u32);
  __type(value, struct trace_verifier);
} trace_verifiers SEC(".maps");

// Sets the verifier's load bias to that of `file`, preferably from a region that contains `offset`.
SUBPROGRAM int select_file(struct trace_verifier* verifier, const struct target* target, u32 file,
                           u64 offset) {
  if (!verifier || !target) return false;
  NO_UNROLL
  for (u64 index = 0; index < 2 * MAX_REGIONS; index++) {
    if (index >= MAX_REGIONS + opaque(target->evicted_count) ||
        index >= opaque(target->regions_seen))
      break;
    const struct region* region = &target->regions[index];
    if (region->file != file) continue;
    const bool contains = region->load_bias + offset - region->start < region->end - region->start;
    if (contains || verifier->file != file) verifier->load_bias = region->load_bias;
    verifier->file = file;
    if (contains) break;
  }
  return verifier->file == file;
}

// Sets `begin` and `end` to a verified span around `offset`, or returns false.
INLINE bool verify_offset(struct trace_verifier* verifier, struct target* target, u64 offset) {
  const u64 address = verifier->load_bias + offset;
  const u64 chunk_address = address & ~(u64)(TEXT_CHUNK_BYTES - 1);
  u64* slot = &verifier->chunk_addresses[wrap(address / TEXT_CHUNK_BYTES, VERIFIED_CHUNK_SLOTS)];
  verifier->begin = chunk_address - verifier->load_bias;
  verifier->end = verifier->begin + TEXT_CHUNK_BYTES;
  if (*slot == chunk_address) return true;
  const struct region* region = find_region(target, address);
  const struct code_location location = location_in(region, address);
  if (!region || location.file != verifier->file || location.offset != offset) return false;
  if (region->access & ACCESS_UNVERIFIED) {
    *slot = chunk_address;
  } else {
    verifier->begin = region->start - region->load_bias;
    verifier->end = region->end - region->load_bias;
  }
  return true;
}

INLINE struct code_location* get_branch(struct sample_record* sample, u64 index) {
  const u64 frame_count = opaque(sample->header.frame_count);
  return &sample->locations[(frame_count < MAX_FRAMES ? frame_count : MAX_FRAMES) +
                            2 * wrap(index, MAX_BRANCHES)];
}

// Verifies the next span of the current range, which ends with the instruction at offset `last`. If
// the span differs, this ends the trace at the range's start and returns false. A loop over the
// spans here would take the verifiers of Linux 6.1 and 6.12 minutes.
SUBPROGRAM int verify_span(struct trace_verifier* verifier, struct sample_record* sample,
                           struct target* target, u64 last) {
  if (!verifier || !sample || !target) return false;
  const struct code_location* start = &verifier->range_start;
  if ((verifier->is_range_started ||
       (start->file != NO_FILE && select_file(verifier, target, start->file, start->offset))) &&
      verify_offset(verifier, target, verifier->is_range_started ? verifier->end : start->offset)) {
    verifier->is_range_started = last + MAX_BRANCH_TAIL_BYTES >= verifier->end;
    return true;
  }
  if (!verifier->is_range_started) {
    verifier->range_start = (struct code_location){NO_FILE, 0};
    if (verifier->range_index > 0) get_branch(sample, verifier->range_index - 1)[1] = *start;
  }
  sample->header.branch_count = verifier->range_index;
  sample->header.trace_end = TRACE_FOREIGN_CODE;
  sample->header.trace_end_at = *start;
  return false;
}

// Returns false once no range is left. Batches bound the verifier's work and the number of calls.
#define SPANS_PER_BATCH 16
// One for each range, and as many again: 64 KiB of code, more than a trace runs in its time limit.
#define MAX_SPANS (2 * MAX_BRANCHES)
SUBPROGRAM int verify_spans(struct trace_verifier* verifier, struct sample_record* sample,
                            struct target* target) {
  if (!verifier || !sample || !target) return false;
  NO_UNROLL
  for (u64 count = 0; count < SPANS_PER_BATCH; count++) {
    const struct code_location* branch = get_branch(sample, verifier->range_index);
    const bool is_last = verifier->range_index >= sample->header.branch_count;
    const u64 last = is_last ? sample->header.trace_end_at.offset : branch[0].offset;
    if (UNLIKELY(verifier->range_start.file != verifier->file ||
                 verifier->range_start.offset < verifier->begin ||
                 verifier->range_start.offset >= verifier->end ||
                 last + MAX_BRANCH_TAIL_BYTES >= verifier->end)) {
      if (!verify_span(verifier, sample, target, last)) return false;
      if (verifier->is_range_started) continue;
    }
    if (is_last) return false;
    verifier->range_start = branch[1];
    verifier->range_index++;
  }
  return true;
}

// `sample` holds a finished run-ahead trace that began at `start_address`.
SUBPROGRAM int verify_trace(struct sample_record* sample, struct target* target,
                            u64 start_address) {
  const u32 zero = 0;
  struct trace_verifier* verifier = bpf_map_lookup_elem(&trace_verifiers, &zero);
  if (!verifier || !sample || !target) return 0;
  for (int slot = 0; slot < VERIFIED_CHUNK_SLOTS; slot++)
    ((volatile u64*)verifier->chunk_addresses)[slot] = 0;
  verifier->file = NO_FILE;
  verifier->end = verifier->range_index = verifier->is_range_started = 0;
  verifier->range_start = location_in(find_region(target, start_address), start_address);
  NO_UNROLL
  for (u64 index = 0; index <= MAX_SPANS; index += SPANS_PER_BATCH) {
    if (!verify_spans(verifier, sample, target)) break;
  }
  return 0;
}
