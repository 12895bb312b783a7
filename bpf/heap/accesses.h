// The sampler's part in heap profiles: it reports the cache lines that each sample's thread
// accesses. Where the accesses cannot be counted, it reports the pointers that they may use.
#pragma once

#include "bpf/heap/io_uring_buffers.h"
#include "bpf/heap/system_call_buffers.h"

// A shorter trace says too little about what its code does.
#define MIN_TELLING_INSTRUCTIONS 16
// On each side of the instruction pointer.
#define SCANNED_CODE_BYTES 64
#define CALLEE_SAVED_REGISTERS (1 << R_BX | 1 << R_BP | 0xf000)

u64 lost_access_records;

INLINE void start_counting_accesses(struct shadow_memory* memory) {
  for (u64 line = 0; line < MAX_LINES; line++) ((volatile u64*)memory->accesses)[line] = 0;
  reset_noted_accesses(&memory->noted);
}

// For a trace that was run only for its accesses.
INLINE void forget_trace(struct sample_header* sample) {
  sample->instructions = sample->branch_count = 0;
  sample->trace_end = TRACE_RUNNING;
}

// `selection` has a bit for each uop_register.
SUBPROGRAM int add_registers(struct access_record* record, const struct thread_state* thread,
                             u64 selection, u64 line_flags) {
  if (!record || !thread) return 0;
  for (int index = 0; index < 16; index++)
    add_pointer(record, thread->registers[index] & mask_if(selection >> index & 1), line_flags);
  return 0;
}

// Generated code embeds addresses as the operands of movabs, and may keep them in a register for
// one instruction only. `address` need not be the start of an instruction.
SUBPROGRAM int add_embedded_pointer(struct access_record* record, struct shadow_memory* memory,
                                    u64 address) {
  if (!record || !memory) return 0;
  const u8 opcode = read_word(record, memory, address) >> address % 8 * 8;
  if ((opcode & 0xf8) != 0xb8 && (opcode & 0xfc) != 0xa0) return 0;
  const u64 shift = (address + 1) % 8 * 8;
  const u64 low = read_word(record, memory, address + 1) >> shift;
  return add_pointer(record, low | read_word(record, memory, address + 9) << 1 << (63 - shift), 0);
}

// An address that depends on a vector register may be known only to the traces that start just
// before the access. So if a trace had an unknown address, the lines of its first batch of
// micro-ops are reported without counts, which means at any rate.
INLINE u64 get_first_counted_index(const struct noted_accesses* noted, u64 first_batch_count) {
  // A trace that ended within its first batch has no counts for that batch.
  const u64 if_short = mask_if(is_nonzero(noted->first_batch_line_count) ^ 1) & MAX_LINES;
  return (first_batch_count | if_short) & mask_if(is_nonzero(noted->has_unknown_address));
}

// A function of its own, so that the verifier does not follow the comparison through each
// iteration.
SUBPROGRAM int add_counted_line(struct access_record* record, u64 address, u64 counts, u64 index,
                                u64 first_counted_index) {
  if (record && counts) add_line(record, address, index < first_counted_index ? 0 : counts, 1);
  return 0;
}

SUBPROGRAM int add_traced_lines(struct access_record* record, const struct shadow_memory* memory) {
  if (!record || !memory) return 0;
  const u64 first_counted =
      get_first_counted_index(&memory->noted, memory->noted.first_batch_line_count);
  NO_UNROLL
  for (u64 line = 1; line < MAX_LINES && line < opaque(memory->line_count); line++)
    add_counted_line(record, memory->lines[line].address, memory->accesses[line], line,
                     first_counted);
  return 0;
}

// Apart from add_traced_lines(), or the verifier would check this loop once per exit of that one.
SUBPROGRAM int add_noted_lines(struct access_record* record, const struct noted_accesses* noted) {
  if (!record || !noted) return 0;
  const u64 first_counted = get_first_counted_index(noted, noted->first_batch_noted_count);
  NO_UNROLL
  for (u64 line = 0; line < MAX_NOTED_LINES && line < opaque(noted->line_count); line++)
    add_counted_line(record, noted->lines[line].address, noted->lines[line].counts, line,
                     first_counted);
  return 0;
}

// Overwrites machine->memory.
SUBPROGRAM int add_user_accesses(struct access_record* record, struct machine* machine,
                                 const struct thread_state* thread) {
  if (!record || !machine || !thread) return 0;
  const struct sample_header* sample = &machine->sample.header;
  struct shadow_memory* memory = &machine->memory;
  struct access_header* header = &record->header;
  add_traced_lines(record, memory);
  add_noted_lines(record, &memory->noted);
  if (memory->noted.instructions_at_overflow)
    header->instructions = memory->noted.instructions_at_overflow;
  if (memory->noted.may_access_any_object) header->flags |= ACCESSES_ANY_OBJECT;

  // Callee-saved registers often hold the callers' pointers to idle objects, so they are reported
  // only if no instruction could be interpreted.
  if (sample->instructions < MIN_TELLING_INSTRUCTIONS || memory->forgotten_count > 0)
    add_registers(record, thread, ~(CALLEE_SAVED_REGISTERS | 1 << R_SP), 0);
  if (sample->instructions > 0) return 0;
  const bool is_lifting_pending = sample->trace_end == TRACE_NOT_LIFTED;
  add_registers(record, thread, CALLEE_SAVED_REGISTERS,
                is_lifting_pending ? LINE_IF_UNLIFTABLE : 0);
  if (sample->trace_end != TRACE_FOREIGN_CODE) return 0;
  clear_shadow_memory(memory);
  NO_UNROLL
  for (int offset = -SCANNED_CODE_BYTES; offset < SCANNED_CODE_BYTES; offset++)
    add_embedded_pointer(record, memory, thread->ip + offset);
  return 0;
}

// `thread` is not read for an io_uring thread. Overwrites the lines of machine->memory.
SUBPROGRAM int send_accesses(struct access_record* record, struct machine* machine,
                             const struct thread_state* thread) {
  if (!record || !machine || !thread) return 0;
  const struct sample_header* sample = &machine->sample.header;
  struct access_header* header = &record->header;
  fill_heap_header(&header->heap, RECORD_ACCESSES, sample->pid);
  header->instructions = sample->instructions;
  header->executable = sample->executable;
  header->not_lifted = sample->trace_end_at;
  if (sample->trace_end != TRACE_NOT_LIFTED) header->not_lifted.file = NO_FILE;
  header->line_count = 0;
  header->flags = sample->flags & SAMPLE_IN_KERNEL ? ACCESSES_IN_KERNEL : 0;
  record->pending_count = 0;

  const u64 is_io_thread = bpf_get_current_task_btf()->flags & PF_IO_WORKER;
  if (!(sample->flags & SAMPLE_IN_KERNEL)) add_user_accesses(record, machine, thread);
  add_io_uring_buffers(record, is_io_thread);
  if ((sample->flags & SAMPLE_IN_KERNEL) && !is_io_thread) add_system_call_buffers(record, thread);
  scan_pending_arrays(record, &machine->memory);

  const u64 size =
      sizeof *header + sizeof(struct accessed_line) * wrap(header->line_count, MAX_ACCESSED_LINES);
  if (bpf_ringbuf_output(&records, record, size, BPF_RB_NO_WAKEUP))
    __sync_fetch_and_add(&lost_access_records, 1);
  return 0;
}
