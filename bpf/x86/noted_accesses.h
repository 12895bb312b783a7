// Counts, for heap profiles, the accesses that the interpreter does not perform. Nothing here reads
// the target or ends a trace.
#pragma once

#include "bpf/x86/machine.h"

// No mapping starts below this, and no heap lies above 2^47.
#define MIN_USER_ADDRESS 0x10000
INLINE u64 is_user_address(u64 value) {
  return is_nonzero(value / MIN_USER_ADDRESS) & (is_nonzero(value >> 47) ^ 1);
}

// Adds `counts`, which has the layout of shadow_memory.accesses, to the line of `address`.
SUBPROGRAM int note_line(struct machine* machine, u64 address, u64 counts) {
  if (!machine || !is_user_address(address)) return 0;
  struct noted_accesses* noted = &machine->memory.noted;
  const u64 line_address = address & ~(u64)(LINE_BYTES - 1);
  u8* cached_index = &noted->index_by_bucket[bucket_of(line_address)];
  u64 index = wrap(*cached_index, MAX_NOTED_LINES);
  if (index >= noted->line_count || noted->lines[index].address != line_address) {
    if (noted->line_count >= MAX_NOTED_LINES) {
      if (!noted->instructions_at_overflow)
        noted->instructions_at_overflow = machine->sample.header.instructions;
      return 0;
    }
    index = wrap(noted->line_count++, MAX_NOTED_LINES);
    *cached_index = (u8)index;
    noted->lines[index].address = line_address;
    noted->lines[index].counts = 0;
  }
  noted->lines[index].counts += counts;
  return 0;
}

// Keeps the compiler from hoisting the fields' addresses out of run_batch()'s loop. They would be
// spilled, and its call chains have no stack to spare.
INLINE struct noted_accesses* get_noted_accesses(struct machine* machine) {
  return &((struct machine*)opaque((u64)machine))->memory.noted;
}

// The entry that the running micro-op shares with others.
INLINE struct unknown_pointer_site* get_site_entry(struct machine* machine) {
  return &get_noted_accesses(machine)->sites[machine->next_uop % MAX_UNKNOWN_POINTER_SITES];
}

// Call it for each access whose address is known.
INLINE void note_known_address(struct machine* machine) {
  struct unknown_pointer_site* site = get_site_entry(machine);
  if (UNLIKELY(site->next_uop == machine->next_uop)) site->trace_count = 0;
}

// Most unknown pointers passed through a vector register just before the sample, and other traces
// see the same access. A micro-op whose pointer no trace knows may access any object.
#define MAX_TRACES_WITHOUT_POINTER 16
SUBPROGRAM int note_unknown_pointer(struct machine* machine) {
  if (!machine) return 0;
  struct noted_accesses* noted = &machine->memory.noted;
  struct unknown_pointer_site* site = get_site_entry(machine);
  if (site->next_uop != machine->next_uop) {
    site->next_uop = machine->next_uop;
    site->trace_count = 0;
  }
  site->trace_count += site->last_trace_id != noted->trace_id;
  site->last_trace_id = noted->trace_id;
  if (site->trace_count > MAX_TRACES_WITHOUT_POINTER) noted->may_access_any_object = true;
  return 0;
}

// Unknown values start with zero bits, so a pointer plus an unknown offset keeps the pointer's
// bits. Returns whether `term` points into a mapping, and if so counts an access to its line.
INLINE bool note_address_term(struct machine* machine, u64 term) {
  if (!is_user_address(term) || !find_region(&machine->memory.target, term)) return false;
  note_line(machine, term, ONE_ACCESS_PER_GRAIN);
  return true;
}

// Attributes an access at an unknown address to the objects that the address's terms point to.
SUBPROGRAM int note_unknown_address(struct machine* machine, u64 base, u64 offset) {
  if (!machine || !machine->memory.noted.is_enabled) return 0;
  machine->memory.noted.has_unknown_address = true;
  const bool has_base = note_address_term(machine, base);
  if (!note_address_term(machine, offset) && !has_base) note_unknown_pointer(machine);
  return 0;
}

// For the address A + B. It reads the registers again, so that its callers need not spill them.
SUBPROGRAM int note_unknown_operands(struct machine* machine, const struct uop* uop) {
  if (!machine || !uop) return 0;
  return note_unknown_address(machine, machine->registers[uop->a].bits,
                              operand_b(machine, uop).bits);
}

INLINE void note_sum(struct machine* machine, struct value base, struct value offset,
                     u64 access_count) {
  if (base.unknown | offset.unknown) {
    note_unknown_address(machine, base.bits, offset.bits);
  } else {
    const u64 address = base.bits + offset.bits;
    note_known_address(machine);
    note_line(machine, address, encode_access_count(address, access_count));
  }
}

INLINE void note_gather_element(struct machine* machine, const struct uop* uop,
                                struct value index) {
  note_sum(machine, machine->registers[uop->a],
           make_value(index.bits << (uop->scale & 63), index.unknown), 1);
}

// Runs UOP_NOTE_ACCESS or UOP_NOTE_GATHER.
SUBPROGRAM int run_note_op(struct machine* machine, const struct uop* uop) {
  if (!machine || !uop || !machine->memory.noted.is_enabled) return TRACE_RUNNING;
  if (uop->code == UOP_NOTE_ACCESS) {
    note_sum(machine, machine->registers[uop->a], operand_b(machine, uop), uop->aux);
    return TRACE_RUNNING;
  }
  const struct value lane = machine->registers[uop->b];
  if (uop->unused_bits == 0) {
    note_gather_element(machine, uop, lane);
  } else {
    note_gather_element(machine, uop, make_value(sign_extend(lane.bits, 32), (u32)lane.unknown));
    note_gather_element(machine, uop, make_value((s64)lane.bits >> 32, lane.unknown >> 32));
  }
  return TRACE_RUNNING;
}

// Call it after each batch of micro-ops.
INLINE void note_end_of_batch(struct machine* machine) {
  struct noted_accesses* noted = get_noted_accesses(machine);
  if (LIKELY(noted->first_batch_line_count)) return;
  noted->first_batch_line_count = machine->memory.line_count;
  noted->first_batch_noted_count = noted->line_count;
}
