// The micro-ops that the daemon lifts x86-64 code into, and that the BPF interpreter runs.
#pragma once

#include "bpf/portable.h"

// Every register holds 64 bits. Vector registers are runs of such lanes.
enum uop_register {
  R_AX,
  R_CX,
  R_DX,
  R_BX,
  R_SP,
  R_BP,
  R_SI,
  R_DI,  // r8 to r15 follow.
  R_ZERO = 16,
  R_DISCARD,    // Written, never read.
  R_LOAD_BIAS,  // Address minus file offset, for the code being run.
  R_FS_BASE,
  R_FLOAT_MODE,    // Zero if MXCSR is known to round to nearest and to trap nothing.
  R_SHADOW_STACK,  // Zero if the thread has none, otherwise unknown.
  R_TEMPORARY,     // Scratch, valid within one instruction.
  R_UNKNOWN = 55,
  R_MASK,                               // k0 to k7.
  R_LOW_VECTORS = R_MASK + 8,           // ymm0 to ymm15, four lanes each.
  R_HIGH_VECTORS = R_LOW_VECTORS + 64,  // zmm16 to zmm31, eight lanes each.
  REGISTER_COUNT = R_HIGH_VECTORS + 128,
};

enum uop_flag {
  FLAG_CARRY = 1,
  FLAG_ZERO = 2,
  FLAG_PARITY = 4,
  FLAG_SIGN = 8,
  FLAG_OVERFLOW = 16,
  FLAGS_ALL = 31,
  FLAG_SCRATCH = 32,  // For decisions within one instruction.
  // A condition holds if any flag that it names is set. It may also have these bits:
  CONDITION_LESS = 64,  // Sign differs from overflow.
  CONDITION_NOT = 128,
  CONDITION_ALWAYS = CONDITION_NOT,
};

// A is register a; B is (register b << scale) + imm. Results are cut to the operand size and
// zero-extended into dst. "Flags" means that aux names the flags to write.
enum uop_code {
  UOP_SUM,    // A + B
  UOP_LOAD,   // dst = memory at A + B, then a += (s8)aux
  UOP_STORE,  // memory at A + B = dst, then a += (s8)aux
  UOP_JUMP,   // If condition aux holds, record a branch to micro-op imm.
  UOP_ADD,    // Flags. Subtraction must follow addition.
  UOP_SUBTRACT,
  UOP_AND,  // Flags.
  UOP_OR,
  UOP_XOR,
  UOP_JUMP_INDIRECT,  // Record a branch to address A + B.
  UOP_SIGN_EXTEND,    // A, whose top aux bits are unused.
  UOP_SHIFT_LEFT,     // A by B, as x86 masks the count. Flags.
  UOP_SHIFT_RIGHT,
  UOP_SHIFT_SIGNED,
  UOP_SELECT,   // Condition aux ? B : A
  UOP_DEPOSIT,  // A, with the field at bit aux replaced by the one at bit imm of register b.
  UOP_MULTIPLY,
  UOP_CLEAR_PAIR,  // dst and the register after it.

  // Rarer ones, outside the main loop.
  UOP_GOTO,       // Like UOP_JUMP, but no branch of the program.
  UOP_STOP,       // aux is the trace_end.
  UOP_FORGET,     // The B bytes at address A become unknown.
  UOP_SET_FLAGS,  // Each of the flags aux becomes A + B != 0.
  UOP_ADD_CARRY,  // Flags.
  UOP_SUBTRACT_BORROW,
  UOP_ROTATE_LEFT,  // Flags.
  UOP_ROTATE_RIGHT,
  UOP_FUNNEL_LEFT,  // A by B, filled from register aux. Writes all flags.
  UOP_FUNNEL_RIGHT,
  UOP_MULTIPLY_HIGH,  // The upper half of A * B. Flags.
  UOP_MULTIPLY_HIGH_SIGNED,
  UOP_DIVIDE,  // Register aux : A by B. The quotient goes to dst, the remainder after it.
  UOP_DIVIDE_SIGNED,
  UOP_SWAP_BYTES,
  UOP_COUNT_ONES,
  UOP_COUNT_TRAILING_ZEROS,
  UOP_COUNT_LEADING_ZEROS,
  UOP_SCATTER_BITS,  // pdep
  UOP_GATHER_BITS,   // pext
  UOP_CRC32,

  UOP_PACKED,  // aux is a packed_op on one lane; the operand size is that of its elements.
  UOP_FLOAT,   // aux is a float_op.

  // These change no register and no memory. They only count accesses for heap profiles.
  UOP_NOTE_ACCESS,  // aux accesses at address A + B.
  UOP_NOTE_GATHER,  // One at A + (index << scale) for each index in register b, of the operand
                    // size.
};

enum packed_op {
  PACKED_ADD,
  PACKED_SUBTRACT,
  PACKED_EQUAL,  // Comparisons fill each element with ones or zeros.
  PACKED_BELOW,
  PACKED_LESS,
  PACKED_MIN_UNSIGNED,
  PACKED_MAX_UNSIGNED,
  PACKED_MIN_SIGNED,
  PACKED_MAX_SIGNED,
  PACKED_SHIFT_LEFT,  // Every element of A by B.
  PACKED_SHIFT_RIGHT,
  PACKED_SHIFT_SIGNED,
  PACKED_GATHER_SIGNS,  // A | (the sign bits of register b's elements, side by side) << imm
  PACKED_SPREAD_BITS,   // Element n is filled with bit imm + n of A.
  PACKED_BROADCAST,     // The lowest element of A in each.
  PACKED_SHUFFLE,       // pshufb: B picks bytes from a and the register after it.
};

enum float_op {
  FLOAT_ADD,
  FLOAT_SUBTRACT,
  FLOAT_MULTIPLY,
  FLOAT_DIVIDE,
  FLOAT_SQUARE_ROOT,   // Of A.
  FLOAT_MULTIPLY_ADD,  // A * b + register imm, rounded once.
  FLOAT_MIN,
  FLOAT_MAX,
  FLOAT_COMPARE,       // Into the flags, as ucomisd does.
  FLOAT_TEST,          // All ones if the relation of A to b is among the float_relations imm.
  FLOAT_FROM_INTEGER,  // A is a signed 64-bit integer.
  FLOAT_TO_INTEGER,    // imm is a float_rounding; the result has (64 - scale) bits.
  FLOAT_ROUND,         // To an integral value; imm is a float_rounding.
  FLOAT_RESIZE,        // From the operand size to the other one.
};

enum float_relation {
  RELATION_LESS = 1,
  RELATION_EQUAL = 2,
  RELATION_GREATER = 4,
  RELATION_UNORDERED = 8,
};

// Numbered as in roundsd's immediate.
enum float_rounding { ROUND_NEAREST, ROUND_DOWN, ROUND_UP, ROUND_TOWARD_ZERO, ROUND_BY_MODE };

struct uop {
  u8 code;
  u8 dst;
  u8 a;
  u8 b;
  u8 scale;
  u8 unused_bits;  // 64 minus the operand size in bits.
  u8 aux;
  u8 starts_instruction;
  s32 imm;
  u32 offset;  // Of its instruction, in the file.
};
