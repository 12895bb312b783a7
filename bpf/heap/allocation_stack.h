// Sends a sampled allocation with its stack.
//
// Long-lived objects are made at start-up, before the daemon has loaded any unwind table. So where
// a table is missing, this sends the code and stack addresses that lie further up the stack, from
// which the daemon finishes the walk.
#pragma once

#include "bpf/heap/identity.h"
#include "bpf/x86/stack_walk.h"

#define MAX_SCANNED_BYTES (128 << 10)

struct workspace {
  struct machine machine;
  struct stack_walk walk;
  struct allocation_record record;
  u64 stack_end;
  u64 is_taken;
};

// A pool, as the daemon sizes it.
const volatile u32 workspace_count;
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(u32));
  __uint(value_size, sizeof(struct workspace));
} workspaces SEC(".maps");

#define WORKSPACE_TRIES 8

struct loop_context {
  struct workspace* work;
  const struct code_tables* tables;
};

INLINE struct workspace* take_workspace(void) {
  NO_UNROLL
  for (u32 attempt = 0; attempt < WORKSPACE_TRIES; attempt++) {
    const u32 index = (bpf_get_smp_processor_id() + attempt) % workspace_count;
    struct workspace* work = bpf_map_lookup_elem(&workspaces, &index);
    if (work && !__sync_lock_test_and_set(&work->is_taken, true)) return work;
  }
  return 0;
}

INLINE void add_word(struct allocation_record* record, u32 position, struct code_location value) {
  struct stack_word* word = &record->words[wrap(record->header.word_count++, MAX_STACK_WORDS)];
  word->position = position;
  word->value = value;
}

static long walk_next_frame(u32 index __attribute__((unused)), struct loop_context* loop) {
  struct workspace* work = loop->work;
  const struct sample_record* walked = &work->machine.sample;
  const int end = walk_frame(&work->walk, &work->machine, loop->tables);
  if (work->record.header.word_count < walked->header.frame_count)
    add_word(&work->record, 0, walked->locations[wrap(walked->header.frame_count - 1, MAX_FRAMES)]);
  work->record.header.stack_end = end;
  return end != STACK_RUNNING;
}

INLINE struct code_location place_in_stack(const struct workspace* work, u64 address) {
  const u64 base = work->walk.thread.registers[R_SP];
  const struct code_location place = {address - base < MAX_SCANNED_BYTES ? IN_STACK : NO_FILE,
                                      address - base < MAX_SCANNED_BYTES ? address - base : 0};
  return place;
}

static long scan_next_word(u32 index, struct loop_context* loop) {
  struct workspace* work = loop->work;
  const u64 address = work->walk.thread.registers[R_SP] + 8ULL * index;
  if (address >= work->stack_end || work->record.header.word_count >= MAX_STACK_WORDS) return true;
  if (!read_stack(&work->walk, &work->machine.memory, address)) return false;
  const u64 word = work->walk.word;
  if (word >> 16 == 0 || word >> 47 != 0) return false;
  struct code_location value = place_in_stack(work, word);
  if (value.file == NO_FILE) {
    value = location_in(find_region(&work->machine.memory.target, word), word);
  } else if (word <= address) {
    return false;
  }
  if (value.file != NO_FILE) add_word(&work->record, 8 * index, value);
  return false;
}

INLINE void scan_rest_of_stack(struct loop_context* loop) {
  struct workspace* work = loop->work;
  struct stack_walk* walk = &work->walk;
  const u64 stack_pointer = walk->thread.registers[R_SP];
  const struct region* stack = find_region(&work->machine.memory.target, stack_pointer);
  // Above the first thread's frames lie its arguments and environment.
  const u64 start = work->record.header.heap.stack_start;
  work->stack_end = !stack ? 0 : start > stack_pointer && start < stack->end ? start : stack->end;
  walk->word = walk->bp.value_or_address;
  if (!walk->bp.is_in_memory || read_stack(walk, &work->machine.memory, walk->word))
    work->record.header.frame_pointer = place_in_stack(work, walk->word);
  bpf_loop(MAX_SCANNED_BYTES / 8, scan_next_word, loop, 0);
}

// The caller has filled in the record's header, and the registers of the frame to start from.
INLINE bool send_allocation(struct loop_context* loop) {
  struct workspace* work = loop->work;
  struct allocation_header* header = &work->record.header;
  const volatile u64* epoch = &loop->tables->epoch;
  const u64 epoch_at_start = *epoch;
  work->machine.sample.header.frame_count = 0;
  work->machine.memory.target.regions_seen = 0;
  clear_shadow_memory(&work->machine.memory);
  start_stack_walk(&work->walk);
  work->walk.is_interrupted = work->walk.is_innermost = false;
  bpf_loop(MAX_FRAMES + 1, walk_next_frame, loop, 0);
  if ((epoch_at_start & 1) || *epoch != epoch_at_start) {
    header->word_count = 1;
    header->stack_end = STACK_NO_RULE;
  }
  header->frame_count = header->word_count;
  if (header->stack_end == STACK_NOT_LOADED) scan_rest_of_stack(loop);

  header->executable = find_executable_id(&work->machine.memory.target);
  const u64 size = opaque(sizeof *header + header->word_count * sizeof(struct stack_word));
  const bool is_urgent = header->stack_end == STACK_NOT_LOADED ||
                         bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) >
                             bpf_ringbuf_query(&records, BPF_RB_RING_SIZE) / 4;
  return size <= sizeof work->record &&
         !bpf_ringbuf_output(&records, &work->record, size,
                             is_urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}
