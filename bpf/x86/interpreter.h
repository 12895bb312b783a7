// Run-ahead: computes the branches that a paused thread is about to take. It never guesses. What it
// cannot know is marked unknown, and the trace ends where a branch or a store's address needs it.
// Functions here return TRACE_RUNNING or the reason why the trace ends.
#pragma once

#include "bpf/code_tables.h"
#include "bpf/x86/float_ops.h"
#include "bpf/x86/integer_ops.h"
#include "bpf/x86/noted_accesses.h"
#include "bpf/x86/packed_ops.h"

INLINE const struct uop* uop_at(const struct code_tables* tables, u64 index) {
  return &tables->uops[wrap(index, MAX_UOPS)];
}

INLINE struct code_location location_of(const struct machine* machine, const struct uop* uop) {
  const struct code_location location = {machine->file, uop->offset};
  return location;
}

// Moves to `address` and notes it as the trace's end, in case it cannot go on from there.
SUBPROGRAM int continue_at(struct machine* machine, const struct code_tables* tables, u64 address) {
  if (!machine || !tables) return TRACE_FAULT;
  struct code_location* end_at = &machine->sample.header.trace_end_at;
  if (address - machine->code_start >= machine->code_size) {
    const struct region* region = find_region(&machine->memory.target, address);
    *end_at = location_in(region, address);
    if (!region || region->file == NO_FILE) return TRACE_FOREIGN_CODE;
    machine->file = region->file;
    machine->code_start = region->start;
    machine->code_size = region->end - region->start;
    machine->registers[R_LOAD_BIAS] = make_value(region->load_bias, 0);
  }
  end_at->file = machine->file;
  end_at->offset = (u32)(address - machine->registers[R_LOAD_BIAS].bits);
  machine->next_uop = find_instruction(tables, end_at->file, end_at->offset);
  return machine->next_uop ? TRACE_RUNNING : TRACE_NOT_LIFTED;
}

INLINE int record_branch(struct machine* machine, struct code_location from,
                         struct code_location to) {
  append_branch(&machine->sample, from, to);
  if (LIKELY(machine->sample.header.branch_count < machine->branch_limit)) return TRACE_RUNNING;
  machine->sample.header.trace_end_at = to;
  return TRACE_COMPLETE;
}

INLINE int stop_at(struct machine* machine, const struct uop* uop, int end) {
  machine->sample.header.trace_end_at = location_of(machine, uop);
  return end;
}

SUBPROGRAM int run_rare_op(struct machine* machine, const struct uop* uop) {
  if (!machine || !uop) return TRACE_FAULT;
  const struct value a = machine->registers[uop->a];
  const struct value b = operand_b(machine, uop);
  switch (uop->code) {
    case UOP_GOTO: {
      const struct value holds = evaluate_condition(machine, uop->aux);
      if (holds.unknown) return TRACE_UNKNOWN_CONDITION;
      if (holds.bits) machine->next_uop = uop->imm;
      return TRACE_RUNNING;
    }
    case UOP_STOP:
      return uop->aux;
    case UOP_FORGET:
      return a.unknown | b.unknown ? TRACE_UNKNOWN_ADDRESS
                                   : forget_memory(&machine->memory, a.bits, b.bits);
    case UOP_SET_FLAGS: {
      const struct value sum = cut_to_size(uop, make_value(a.bits + b.bits, a.unknown | b.unknown));
      const u64 has_known_one = is_nonzero(sum.bits & ~sum.unknown);
      set_flags(machine, uop->aux, mask_if(has_known_one),
                mask_if(is_nonzero(sum.unknown) & ~has_known_one));
      return TRACE_RUNNING;
    }
    default:
      return run_rare_integer_op(machine, uop);
  }
}

INLINE int run_uop(struct machine* machine, const struct code_tables* tables) {
  const struct uop* uop = uop_at(tables, machine->next_uop++);
  machine->sample.header.instructions += uop->starts_instruction;
  const struct value a = machine->registers[uop->a];
  const struct value b = operand_b(machine, uop);
  const struct value sum = make_value(a.bits + b.bits, spread_upward(a.unknown | b.unknown));
  const u64 unused_bits = uop->unused_bits & 63;
  int end = TRACE_RUNNING;

  switch (uop->code) {
    case UOP_SUM:
      set_result(machine, uop, sum);
      return TRACE_RUNNING;
    case UOP_LOAD: {
      struct value loaded = make_value(0, size_mask(uop));
      if (LIKELY(!sum.unknown)) {
        note_known_address(machine);
        end = load(&machine->memory, sum.bits, unused_bits, &loaded);
      } else {
        note_unknown_operands(machine, uop);
        if (uop->aux) machine->registers[uop->a].unknown = sum.unknown;
      }
      machine->registers[uop->a].bits += (u64)(s8)uop->aux;
      machine->registers[uop->dst] = loaded;
      break;
    }
    case UOP_STORE:
      if (UNLIKELY(sum.unknown)) {
        note_unknown_operands(machine, uop);
        return stop_at(machine, uop, TRACE_UNKNOWN_ADDRESS);
      }
      note_known_address(machine);
      end = store(&machine->memory, sum.bits, unused_bits, machine->registers[uop->dst]);
      machine->registers[uop->a].bits += (u64)(s8)uop->aux;
      break;
    case UOP_JUMP: {
      const struct value holds = evaluate_condition(machine, uop->aux);
      if (UNLIKELY(holds.unknown)) return stop_at(machine, uop, TRACE_UNKNOWN_CONDITION);
      if (!holds.bits) return TRACE_RUNNING;
      // Read once: the daemon redirects a jump when it lifts the target.
      const u32 target = *(const volatile s32*)&uop->imm;
      machine->next_uop = target;
      return record_branch(machine, location_of(machine, uop),
                           location_of(machine, uop_at(tables, target)));
    }
    case UOP_JUMP_INDIRECT: {
      if (UNLIKELY(sum.unknown)) return stop_at(machine, uop, TRACE_UNKNOWN_TARGET);
      const struct code_location from = location_of(machine, uop);
      end = continue_at(machine, tables, sum.bits);
      const int limit = record_branch(machine, from, machine->sample.header.trace_end_at);
      return end ? end : limit;
    }
    case UOP_ADD:
    case UOP_SUBTRACT:
      add_or_subtract(machine, uop, a, b, uop->code & 1, make_value(0, 0));
      return TRACE_RUNNING;
    case UOP_AND:
    case UOP_OR:
    case UOP_XOR:
      combine_bits(machine, uop, a, b);
      return TRACE_RUNNING;
    case UOP_SIGN_EXTEND:
      set_result(machine, uop,
                 make_value(sign_extend(a.bits, uop->aux), sign_extend(a.unknown, uop->aux)));
      return TRACE_RUNNING;
    case UOP_SHIFT_LEFT:
    case UOP_SHIFT_RIGHT:
    case UOP_SHIFT_SIGNED:
      shift(machine, uop, a, b);
      return TRACE_RUNNING;
    case UOP_SELECT: {
      const struct value holds = evaluate_condition(machine, uop->aux);
      const u64 picks_b = mask_if(holds.bits);
      const u64 in_doubt =
          (a.unknown | b.unknown | (a.bits ^ b.bits)) & mask_if(is_nonzero(holds.unknown));
      set_result(machine, uop,
                 make_value(blend(picks_b, b.bits, a.bits),
                            blend(picks_b, b.unknown, a.unknown) | in_doubt));
      return TRACE_RUNNING;
    }
    case UOP_DEPOSIT: {
      const struct value source = machine->registers[uop->b];
      const u64 from = uop->imm & 63, to = uop->aux & 63, field = size_mask(uop) << to;
      machine->registers[uop->dst] =
          make_value(blend(field, source.bits >> from << to, a.bits),
                     blend(field, source.unknown >> from << to, a.unknown));
      return TRACE_RUNNING;
    }
    case UOP_MULTIPLY:
      set_result(machine, uop, make_value(a.bits * b.bits, sum.unknown));
      return TRACE_RUNNING;
    case UOP_CLEAR_PAIR:
      machine->registers[uop->dst] = make_value(0, 0);
      machine->registers[(u8)(uop->dst + 1)] = make_value(0, 0);
      return TRACE_RUNNING;
    case UOP_NOTE_ACCESS:
    case UOP_NOTE_GATHER:
      return run_note_op(machine, uop);
    case UOP_PACKED:
      return run_packed_op(machine, uop);
    case UOP_FLOAT:
      return run_float_op(machine, uop);
    default:
      end = run_rare_op(machine, uop);
  }
  return LIKELY(!end) ? TRACE_RUNNING : stop_at(machine, uop, end);
}

// Calls and returns are dear where the kernel mitigates return speculation, so one call runs many
// micro-ops. The verifier walks through each of them, which limits how many.
#define UOPS_PER_BATCH 16
SUBPROGRAM int run_batch(struct machine* machine, const struct code_tables* tables) {
  if (!machine || !tables) return TRACE_FAULT;
  NO_UNROLL
  for (int count = 0; count < UOPS_PER_BATCH; count++) {
    const int end = run_uop(machine, tables);
    if (UNLIKELY(end)) return end;
  }
  note_end_of_batch(machine);
  return TRACE_RUNNING;
}

#define RFLAGS_DIRECTION 0x400

// Whether the thread may have changed the rounding mode since the kernel saved thread->mxcsr. The
// executable and the files on the sampled stack are checked.
SUBPROGRAM int may_have_set_rounding_mode(struct machine* machine, const struct code_tables* tables,
                                          const struct thread_state* thread) {
  if (!machine || !tables || !thread) return true;
  const struct sample_record* sample = &machine->sample;
  if (sample->header.stack_end == STACK_NOT_LOADED) return true;
  const u64 code = thread->executable_code;
  u64 may_have = is_rounding_mode_setter(
      tables, location_in(find_region(&machine->memory.target, code), code).file);
  NO_UNROLL
  for (u64 frame = 0; frame < MAX_FRAMES && frame < opaque(sample->header.frame_count); frame++)
    may_have = opaque(may_have | is_rounding_mode_setter(tables, sample->locations[frame].file));
  return (int)may_have;
}

// The vector registers stay in the CPU during an interrupt, where BPF cannot read them.
SUBPROGRAM int start_trace(struct machine* machine, const struct code_tables* tables,
                           const struct thread_state* thread) {
  if (!machine || !tables || !thread) return TRACE_FAULT;
  for (int index = 0; index < 16; index++)
    machine->registers[index] = make_value(thread->registers[index], 0);
  for (int index = R_UNKNOWN; index < REGISTER_COUNT; index++)
    machine->registers[index] = make_value(0, ALL_BITS);
  machine->registers[R_ZERO] = make_value(0, 0);
  machine->registers[R_FS_BASE] = make_value(thread->fs_base, 0);
  machine->registers[R_FLOAT_MODE] =
      make_value(!is_default_float_mode(thread->mxcsr) || thread->had_other_float_mode ||
                     may_have_set_rounding_mode(machine, tables, thread),
                 0);
  machine->registers[R_SHADOW_STACK] = make_value(0, mask_if(is_nonzero(thread->has_shadow_stack)));
  machine->flags = make_value(flags_from_rflags(thread->rflags), 0);
  machine->code_size = 0;
  const int end = continue_at(machine, tables, thread->ip);
  return !end && (thread->rflags & RFLAGS_DIRECTION) ? TRACE_UNSUPPORTED : end;
}
