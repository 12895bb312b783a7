// A private copy of the lines of the target's memory that one sample touches. Stores change only
// the copy. Functions here return TRACE_RUNNING, or the trace_end that a failure amounts to.
#pragma once

#include "bpf/target.h"
#include "bpf/value.h"

#define LINE_BYTES 64
#define MAX_LINES 256
#define LINE_BUCKETS 1024
#define MAX_LINES_PER_BUCKET 8
#define MAX_FORGOTTEN_SPANS 4

struct span {
  u64 start;
  u64 end;
};

// A micro-op that accessed memory through an unknown pointer.
#define MAX_UNKNOWN_POINTER_SITES 256
struct unknown_pointer_site {
  u32 next_uop;     // The index of the micro-op after it.
  u32 trace_count;  // The traces that did so since its address was last known.
  u32 last_trace_id;
};

// For heap profiles: the accesses of a trace that were neither loads nor stores at known addresses.
#define MAX_NOTED_LINES 128
struct noted_accesses {
  u32 is_enabled;
  u32 line_count;
  u32 instructions_at_overflow;  // Zero unless `lines` had no room for an access.
  u32 has_unknown_address;
  u32 may_access_any_object;
  u32 trace_id;
  // shadow_memory.line_count and line_count after the first batch of micro-ops, or zero before it.
  u32 first_batch_line_count;
  u32 first_batch_noted_count;
  struct {
    u64 address;
    u64 counts;
  } lines[MAX_NOTED_LINES];
  u8 index_by_bucket[LINE_BUCKETS];  // A cache, whose entries may be stale.
  struct unknown_pointer_site sites[MAX_UNKNOWN_POINTER_SITES];  // Kept between traces.
};

INLINE void reset_noted_accesses(struct noted_accesses* noted) {
  noted->is_enabled = true;
  noted->line_count = noted->instructions_at_overflow = noted->has_unknown_address = 0;
  noted->may_access_any_object = false;
  noted->trace_id++;
  noted->first_batch_line_count = noted->first_batch_noted_count = 0;
}

// Line 0 is never used, so that 0 can end a bucket's chain.
struct shadow_memory {
  u8 bytes[(MAX_LINES + 1) * LINE_BYTES];  // Accesses are always 8 bytes wide, hence the slack.
  struct {
    u64 address;
    u64 unknown;  // A bit per byte.
  } lines[MAX_LINES];
  // For heap profiles, which clear them. Each word holds a count for each quarter of its line.
  u64 accesses[MAX_LINES];
  u8 is_read_only[MAX_LINES];
  u8 next_in_bucket[MAX_LINES];
  union {
    u8 first[LINE_BUCKETS];
    u64 words[LINE_BUCKETS / 8];
  } buckets;
  u32 line_count;
  u32 forgotten_count;
  struct span forgotten[MAX_FORGOTTEN_SPANS];
  struct value split;  // The value of an access that spans two lines.
  struct target target;
  struct noted_accesses noted;
};

INLINE void clear_shadow_memory(struct shadow_memory* memory) {
  for (int word = 0; word < LINE_BUCKETS / 8; word++)
    ((volatile u64*)memory->buckets.words)[word] = 0;
  memory->lines[0].address = ALL_BITS;
  memory->line_count = 1;
  memory->forgotten_count = 0;
}

INLINE u64 bucket_of(u64 line_address) {
  return (line_address / LINE_BYTES ^ line_address >> 16) & (LINE_BUCKETS - 1);
}

// A bit for each of the line's bytes that lies below `limit`. User addresses are below 2^63.
INLINE u64 bytes_below(u64 line_address, u64 limit) {
  const u64 distance = limit - line_address;
  const u64 is_past_line = mask_if(is_nonzero(distance / LINE_BYTES));
  return (((1ULL << (distance & 63)) - 1) | is_past_line) & ~mask_if(distance >> 63);
}

INLINE u64 bytes_within(u64 line_address, const struct span* span) {
  return bytes_below(line_address, span->end) & ~bytes_below(line_address, span->start);
}

INLINE int check_access(const struct region* region, u32 needed) {
  if (!region) return TRACE_FAULT;
  if (region->access & ACCESS_DEVICE) return TRACE_DEVICE_MEMORY;
  return region->access & needed ? TRACE_RUNNING : TRACE_FAULT;
}

// Returns the line, or a negated trace_end. This is the only place that reads the target.
SUBPROGRAM int fetch_line(struct shadow_memory* memory, u64 line_address) {
  if (!memory) return -TRACE_FAULT;
  const u64 bucket = bucket_of(line_address);
  u64 line = memory->buckets.first[bucket];
  NO_UNROLL
  for (int depth = 1; line != 0; depth++) {
    if (memory->lines[line].address == line_address) return (int)line;
    if (depth == MAX_LINES_PER_BUCKET) return -TRACE_MEMORY_LIMIT;
    line = memory->next_in_bucket[line];
  }

  const struct region* region = find_region(&memory->target, line_address);
  const int refusal = check_access(region, ACCESS_READ);
  if (refusal) return -refusal;
  if (memory->line_count >= MAX_LINES) return -TRACE_MEMORY_LIMIT;
  line = wrap(memory->line_count++, MAX_LINES);
  memory->lines[line].address = line_address;
  memory->is_read_only[line] = ~region->access & ACCESS_WRITE;
  memory->next_in_bucket[line] = memory->buckets.first[bucket];
  memory->buckets.first[bucket] = (u8)line;

  // A page that is not resident cannot be read from here, though the thread will get it.
  u64 unknown =
      read_target(&memory->bytes[line * LINE_BYTES], LINE_BYTES, line_address) ? 0 : ALL_BITS;
  NO_UNROLL
  for (u64 index = 0; index < MAX_FORGOTTEN_SPANS && index < opaque(memory->forgotten_count);
       index++) {
    unknown |= bytes_within(line_address, &memory->forgotten[index]);
  }
  memory->lines[line].unknown = unknown;
  return (int)line;
}

INLINE int find_line(struct shadow_memory* memory, u64 address) {
  const u64 line_address = address & ~(u64)(LINE_BYTES - 1);
  const int line = memory->buckets.first[bucket_of(line_address)];
  return LIKELY(memory->lines[line].address == line_address) ? line
                                                             : fetch_line(memory, line_address);
}

typedef u64 __attribute__((may_alias)) aliasing_u64;

INLINE aliasing_u64* word_at(struct shadow_memory* memory, u64 line, u64 address) {
  return (aliasing_u64*)&memory->bytes[line * LINE_BYTES + address % LINE_BYTES];
}

#define ONE_ACCESS_PER_GRAIN 0x0001000100010001ULL
INLINE u64 encode_access_count(u64 address, u64 access_count) {
  return access_count << (address & (LINE_BYTES - 16));
}

INLINE void count_access(struct shadow_memory* memory, u64 line, u64 address) {
  memory->accesses[line] += encode_access_count(address, 1);
}

// Below, an access is 64 - unused_bits wide.
INLINE int load_in_line(struct shadow_memory* memory, u64 address, u64 unused_bits,
                        struct value* value) {
  const int found = find_line(memory, address);
  if (UNLIKELY(found < 0)) return -found;
  const u64 line = wrap(found, MAX_LINES);
  const u64 mask = ALL_BITS >> unused_bits;
  const u64 unknown = memory->lines[line].unknown >> address % LINE_BYTES;
  count_access(memory, line, address);
  value->bits = *word_at(memory, line, address) & mask;
  value->unknown = LIKELY(unknown == 0) ? 0 : byte_per_bit(unknown) & mask;
  return TRACE_RUNNING;
}

INLINE int store_in_line(struct shadow_memory* memory, u64 address, u64 unused_bits,
                         struct value value) {
  const int found = find_line(memory, address);
  if (UNLIKELY(found < 0)) return -found;
  const u64 line = wrap(found, MAX_LINES);
  if (UNLIKELY(memory->is_read_only[line])) return TRACE_FAULT;
  const u64 mask = ALL_BITS >> unused_bits;
  count_access(memory, line, address);
  aliasing_u64* word = word_at(memory, line, address);
  *word = blend(mask, value.bits, *word);
  u64* unknown = &memory->lines[line].unknown;
  if (UNLIKELY(*unknown | value.unknown)) {
    const u64 position = address % LINE_BYTES;
    *unknown = blend(0xffULL >> unused_bits / 8 << position,
                     bit_per_byte(value.unknown) << position, *unknown);
  }
  return TRACE_RUNNING;
}

INLINE bool spans_two_lines(u64 address, u64 unused_bits) {
  return address % LINE_BYTES > LINE_BYTES - 8 + unused_bits / 8;
}

SUBPROGRAM int load_split(struct shadow_memory* memory, u64 address, u64 unused_bits) {
  if (!memory) return TRACE_FAULT;
  const u64 low_bits = -address % 8 * 8;
  struct value low, high;
  int end = load_in_line(memory, address, (64 - low_bits) & 63, &low);
  if (end) return end;
  end = load_in_line(memory, address + low_bits / 8, (unused_bits + low_bits) & 63, &high);
  if (end) return end;
  memory->split =
      make_value(low.bits | high.bits << low_bits, low.unknown | high.unknown << low_bits);
  return TRACE_RUNNING;
}

SUBPROGRAM int store_split(struct shadow_memory* memory, u64 address, u64 unused_bits) {
  if (!memory) return TRACE_FAULT;
  const u64 low_bits = -address % 8 * 8;
  const int end = store_in_line(memory, address, (64 - low_bits) & 63, memory->split);
  if (end) return end;
  return store_in_line(
      memory, address + low_bits / 8, (unused_bits + low_bits) & 63,
      make_value(memory->split.bits >> low_bits, memory->split.unknown >> low_bits));
}

INLINE int load(struct shadow_memory* memory, u64 address, u64 unused_bits, struct value* value) {
  if (LIKELY(!spans_two_lines(address, unused_bits))) {
    return load_in_line(memory, address, unused_bits, value);
  }
  const int end = load_split(memory, address, unused_bits);
  *value = memory->split;
  return end;
}

INLINE int store(struct shadow_memory* memory, u64 address, u64 unused_bits, struct value value) {
  if (LIKELY(!spans_two_lines(address, unused_bits))) {
    return store_in_line(memory, address, unused_bits, value);
  }
  memory->split = value;
  return store_split(memory, address, unused_bits);
}

// Makes a span of any length unknown, in time that does not depend on the length.
SUBPROGRAM int forget_memory(struct shadow_memory* memory, u64 address, u64 size) {
  if (!memory) return TRACE_FAULT;
  const struct region* region = find_region(&memory->target, address);
  const int refusal = check_access(region, ACCESS_WRITE);
  if (refusal) return refusal;
  if (size > region->end - address || memory->forgotten_count >= MAX_FORGOTTEN_SPANS) {
    return TRACE_MEMORY_LIMIT;
  }
  struct span* span = &memory->forgotten[wrap(memory->forgotten_count++, MAX_FORGOTTEN_SPANS)];
  span->start = address;
  span->end = address + size;
  NO_UNROLL
  for (u64 line = 1; line < MAX_LINES && line < opaque(memory->line_count); line++) {
    memory->lines[line].unknown |= bytes_within(memory->lines[line].address, span);
  }
  return TRACE_RUNNING;
}
