// Walks a user stack with the daemon's unwind tables, or by frame pointers through code that has no
// file. A walk that lacks a table stops, so a stack may be short but is never made up.
// Functions here return STACK_RUNNING or the reason why the walk ends.
#pragma once

#include "bpf/code_tables.h"
#include "bpf/x86/machine.h"

// Most frames never need the registers that their callees saved, so those are read on demand.
struct saved_register {
  u64 value_or_address;
  u64 is_in_memory;
};

struct stack_walk {
  struct thread_state thread;  // In outer frames, only ip and rsp are kept up.
  struct saved_register bp;
  struct saved_register bx;
  struct unwind_rule rule;
  u32 is_interrupted;  // ip is the next instruction, not a return address.
  u32 is_innermost;
  u64 word;  // What read_stack() read.
};

INLINE void start_stack_walk(struct stack_walk* walk) {
  walk->bp.value_or_address = walk->thread.registers[R_BP];
  walk->bx.value_or_address = walk->thread.registers[R_BX];
  walk->bp.is_in_memory = walk->bx.is_in_memory = false;
  walk->is_interrupted = walk->is_innermost = true;
}

SUBPROGRAM int read_stack(struct stack_walk* walk, struct shadow_memory* memory, u64 address) {
  if (!walk || !memory) return false;
  if (memory->line_count >= MAX_LINES - 2) clear_shadow_memory(memory);
  struct value word = make_value(0, 0);
  if (load(memory, address, 0, &word) || word.unknown) return false;
  walk->word = word.bits;
  return true;
}

SUBPROGRAM int find_unwind_rule(struct stack_walk* walk, const struct code_tables* tables, u32 file,
                                u32 offset) {
  if (!walk || !tables) return STACK_NO_RULE;
  const struct code_location at = {file, offset};
  u64 row = find_unwind_block(tables, at.file, at.offset);
  if (!row) return STACK_NOT_LOADED;
  u64 count = tables->rows[wrap(row++, MAX_UNWIND_ROWS)].offset;
  const u64 wanted = offset % (1 << UNWIND_BLOCK_BITS);
  NO_UNROLL
  for (int step = 0; step <= UNWIND_BLOCK_BITS && opaque(count) > 1; step++) {
    const u64 half = count / 2;
    const u64 is_later =
        opaque(wanted - tables->rows[wrap(row + half, MAX_UNWIND_ROWS)].offset) >> 63;
    row += half & ~mask_if(is_later);
    count -= half;
  }
  walk->rule = tables->rules[tables->rows[wrap(row, MAX_UNWIND_ROWS)].rule];
  return STACK_RUNNING;
}

INLINE void note_saved(struct saved_register* saved, u64 base, s64 offset) {
  if (offset == SAVED_NOWHERE) return;
  saved->value_or_address = offset == SAVED_LOST ? 0 : base + (u64)offset;
  saved->is_in_memory = true;
}

// Leaves the value of the rule's base register in walk->word.
INLINE int read_frame_base(struct stack_walk* walk, struct shadow_memory* memory) {
  const u64 base = walk->rule.base;
  if (base == R_BP || base == R_BX) {
    const struct saved_register* saved = base == R_BP ? &walk->bp : &walk->bx;
    walk->word = saved->value_or_address;
    return !saved->is_in_memory || read_stack(walk, memory, walk->word) ? STACK_RUNNING
                                                                        : STACK_UNREADABLE;
  }
  walk->word = walk->thread.registers[wrap(base, 16)];
  return base == R_SP || walk->is_innermost ? STACK_RUNNING : STACK_NO_RULE;
}

// Where the kernel saves registers for a signal handler, from the start of its ucontext.
enum { UCONTEXT_BP = 120, UCONTEXT_BX = 128, UCONTEXT_SP = 160, UCONTEXT_IP = 168 };

INLINE int move_to_caller(struct stack_walk* walk, struct shadow_memory* memory) {
  const struct unwind_rule* rule = &walk->rule;
  if (rule->kind == FRAME_OUTERMOST) return STACK_COMPLETE;
  if (rule->kind == FRAME_UNKNOWN) return STACK_NO_RULE;
  if (rule->kind == FRAME_CLONE && walk->is_innermost && !walk->thread.registers[R_AX])
    return STACK_COMPLETE;
  const int end = read_frame_base(walk, memory);
  if (end) return end;
  const u64 base = walk->word;

  u64 cfa = base + (u64)(s64)rule->cfa_offset;
  u64 ip_slot = base + UCONTEXT_IP;
  if (rule->kind == FRAME_SIGNAL) {
    if (!read_stack(walk, memory, base + UCONTEXT_SP)) return STACK_UNREADABLE;
    cfa = walk->word;
    note_saved(&walk->bp, base, UCONTEXT_BP);
    note_saved(&walk->bx, base, UCONTEXT_BX);
  } else if (rule->kind == FRAME_RETURN_IN_REGISTER) {
    if (!walk->is_innermost) return STACK_NO_RULE;
    cfa = walk->thread.registers[R_SP] + (u64)(s64)rule->cfa_offset;
    note_saved(&walk->bp, cfa, rule->saved_bp);
    note_saved(&walk->bx, cfa, rule->saved_bx);
  } else {
    if (rule->kind == FRAME_PLT)
      cfa = base + (walk->thread.ip % 16 >= (u64)rule->cfa_offset ? 16 : 8);
    if (rule->kind == FRAME_REALIGNED) {
      if (!read_stack(walk, memory, cfa)) return STACK_UNREADABLE;
      cfa = walk->word;
    }
    if (cfa <= walk->thread.registers[R_SP]) return STACK_BAD_FRAME;
    note_saved(&walk->bp, rule->kind == FRAME_REALIGNED ? base : cfa, rule->saved_bp);
    note_saved(&walk->bx, rule->kind == FRAME_REALIGNED ? base : cfa, rule->saved_bx);
    ip_slot = cfa - 8;
  }
  // With FRAME_RETURN_IN_REGISTER, walk->word holds the return address already.
  if (rule->kind != FRAME_RETURN_IN_REGISTER && !read_stack(walk, memory, ip_slot))
    return STACK_UNREADABLE;
  walk->thread.ip = walk->word;
  walk->thread.registers[R_SP] = cfa;
  walk->is_interrupted = rule->kind == FRAME_SIGNAL;
  walk->is_innermost = false;
  // Fibers and some runtimes end their stacks with a null return address.
  return walk->thread.ip ? STACK_RUNNING : STACK_COMPLETE;
}

// Records the current frame and moves to its caller.
SUBPROGRAM int walk_frame(struct stack_walk* walk, struct machine* machine,
                          const struct code_tables* tables) {
  if (!walk || !machine || !tables) return STACK_NO_RULE;
  const struct region* region = find_region(&machine->memory.target, walk->thread.ip);
  // The page to which a return probe diverts a return address counts as a device.
  if (!region || (region->access & (ACCESS_EXECUTE | ACCESS_DEVICE)) != ACCESS_EXECUTE)
    return STACK_BAD_FRAME;
  if (machine->sample.header.frame_count >= MAX_FRAMES) return STACK_TOO_DEEP;
  const struct code_location at = location_in(region, walk->thread.ip);
  machine->sample.locations[wrap(machine->sample.header.frame_count++, MAX_FRAMES)] = at;

  if (at.file == NO_FILE) {
    const struct unwind_rule frame_pointer = {16, -16, SAVED_LOST, FRAME_REGISTER, R_BP};
    walk->rule = frame_pointer;
  } else {
    // A call may be its function's last instruction, so look up the call, not what follows it.
    const int end = find_unwind_rule(walk, tables, at.file, at.offset - 1 + walk->is_interrupted);
    if (end) return end;
  }
  return move_to_caller(walk, &machine->memory);
}
