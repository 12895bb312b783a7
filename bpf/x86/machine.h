// The state of the imagined CPU, and the operand and flag handling that all micro-ops share.
#pragma once

#include "bpf/shadow_memory.h"
#include "bpf/x86/uop.h"

struct machine {
  struct shadow_memory memory;
  struct value registers[REGISTER_COUNT];
  struct value flags;
  u32 next_uop;
  u32 file;
  u32 branch_limit;
  u64 code_start;  // The mapping that holds the code being run.
  u64 code_size;
  struct sample_record sample;
};

// The thread's registers at the sample.
struct thread_state {
  u64 registers[16];  // In uop_register order.
  u64 ip;
  u64 rflags;
  u64 fs_base;
  u64 mxcsr;  // At the thread's last context switch.
  u64 has_shadow_stack;
  u64 had_other_float_mode;  // An earlier sample of the process failed is_default_float_mode().
  u64 executable_code;       // An address in the code of the process's executable.
};

// Flush-to-zero and denormals-are-zero are ignored, since no subnormal is ever computed.
#define MXCSR_ROUNDING_AND_TRAPS 0x7f80
#define MXCSR_DEFAULT 0x1f80
INLINE bool is_default_float_mode(u64 mxcsr) {
  return (mxcsr & MXCSR_ROUNDING_AND_TRAPS) == MXCSR_DEFAULT;
}

INLINE u64 flags_from_rflags(u64 rflags) {
  return (rflags & 1) * FLAG_CARRY | (rflags >> 2 & 1) * FLAG_PARITY |
         (rflags >> 6 & 1) * FLAG_ZERO | (rflags >> 7 & 1) * FLAG_SIGN |
         (rflags >> 11 & 1) * FLAG_OVERFLOW;
}

INLINE u64 size_mask(const struct uop* uop) { return ALL_BITS >> (uop->unused_bits & 63); }
INLINE u64 size_bits(const struct uop* uop) { return 64 - (uop->unused_bits & 63); }

INLINE s64 sign_extend(u64 bits, u64 unused_bits) {
  return (s64)(bits << (unused_bits & 63)) >> (unused_bits & 63);
}

// Lifting never scales or offsets a register that it moves bit for bit.
INLINE struct value operand_b(const struct machine* machine, const struct uop* uop) {
  const struct value b = machine->registers[uop->b];
  const u64 scale = uop->scale & 63;
  return make_value((b.bits << scale) + (u64)(s64)uop->imm, b.unknown << scale);
}

INLINE struct value cut_to_size(const struct uop* uop, struct value value) {
  return make_value(value.bits & size_mask(uop), value.unknown & size_mask(uop));
}

INLINE void set_result(struct machine* machine, const struct uop* uop, struct value result) {
  machine->registers[uop->dst] = cut_to_size(uop, result);
}

INLINE void set_flags(struct machine* machine, u64 which, u64 bits, u64 unknown) {
  machine->flags.bits = blend(which, bits, machine->flags.bits);
  machine->flags.unknown = blend(which, unknown, machine->flags.unknown);
}

// Zero, parity and sign.
INLINE u64 flags_of_result(const struct uop* uop, u64 result) {
  const u64 aligned = result << (uop->unused_bits & 63);
  return (is_nonzero(aligned) ^ 1) * FLAG_ZERO | (aligned >> 63) * FLAG_SIGN |
         (0x9669ULL * FLAG_PARITY >> ((result ^ result >> 4) & 15) & FLAG_PARITY);
}

// Which of those three are in doubt. One known set bit settles the zero flag.
INLINE u64 unknown_flags_of_result(const struct uop* uop, struct value result) {
  if (LIKELY(result.unknown == 0)) return 0;
  const u64 unknown = result.unknown & size_mask(uop);
  const u64 has_known_one = is_nonzero(result.bits & ~result.unknown & size_mask(uop));
  return (is_nonzero(unknown) & ~has_known_one) * FLAG_ZERO |
         is_nonzero(unknown & 0xff) * FLAG_PARITY | (unknown >> (size_bits(uop) - 1)) * FLAG_SIGN;
}

// One bit, or an unknown one.
INLINE struct value evaluate_condition(const struct machine* machine, u64 condition) {
  const u64 flags = machine->flags.bits;
  const u64 unknown = machine->flags.unknown;
  const u64 less = (flags << 3 ^ flags << 2) & CONDITION_LESS;
  const u64 unknown_less = (unknown << 3 | unknown << 2) & CONDITION_LESS;
  return make_value(is_nonzero((flags | less) & condition) ^ condition >> 7,
                    (unknown | unknown_less) & condition);
}
