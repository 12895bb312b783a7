// Integer micro-ops. A flag that the architecture leaves undefined becomes unknown.
#pragma once

#include "bpf/x86/machine.h"

// A subtraction adds the complement, and its borrow is the complement of the carry.
INLINE void add_or_subtract(struct machine* machine, const struct uop* uop, struct value a,
                            struct value b, u64 subtracts, struct value carry) {
  const u64 addend = b.bits ^ mask_if(subtracts);
  const u64 sum = a.bits + addend + (carry.bits ^ subtracts);
  const u64 top = size_bits(uop) - 1;
  const u64 carries = (a.bits & addend) | ((a.bits | addend) & ~sum);
  const u64 overflows = (a.bits ^ sum) & (addend ^ sum);
  const u64 unknown = spread_upward(a.unknown | b.unknown | carry.unknown) & size_mask(uop);
  set_flags(machine, uop->aux,
            flags_of_result(uop, sum) | ((carries >> top & 1) ^ subtracts) * FLAG_CARRY |
                (overflows >> top & 1) * FLAG_OVERFLOW,
            mask_if(unknown >> top));
  set_result(machine, uop, make_value(sum, unknown));
}

INLINE void combine_bits(struct machine* machine, const struct uop* uop, struct value a,
                         struct value b) {
  const u64 keeps_both = mask_if(((u64)uop->code - UOP_XOR) >> 63);  // And, or.
  const u64 keeps_one = mask_if((UOP_AND - (u64)uop->code) >> 63);   // Or, xor.
  struct value result = make_value((a.bits & b.bits & keeps_both) | ((a.bits ^ b.bits) & keeps_one),
                                   a.unknown | b.unknown);
  if (UNLIKELY(result.unknown)) {
    // A known 0 decides an and; a known 1 decides an or.
    const u64 deciding =
        (~(a.bits ^ keeps_one) & ~a.unknown) | (~(b.bits ^ keeps_one) & ~b.unknown);
    result.unknown &= ~(deciding & keeps_both);
  }
  set_flags(machine, uop->aux, flags_of_result(uop, result.bits),
            unknown_flags_of_result(uop, result));
  set_result(machine, uop, result);
}

INLINE u64 count_mask(const struct uop* uop) { return 63 - is_nonzero(uop->unused_bits) * 32; }

INLINE u64 shift_bits(const struct uop* uop, u64 bits, u64 count) {
  if (uop->code == UOP_SHIFT_LEFT) return bits << count;
  if (uop->code == UOP_SHIFT_RIGHT) return (bits & size_mask(uop)) >> count;
  return (u64)(sign_extend(bits, uop->unused_bits) >> count);
}

// Sets the flags after a shift or rotation by a count that is not zero.
INLINE void set_shift_flags(struct machine* machine, const struct uop* uop, u64 which,
                            struct value before, struct value after, struct value carry,
                            u64 count) {
  const u64 top = size_bits(uop) - 1;
  const u64 overflow_unknown =
      is_nonzero(count - 1) | ((before.unknown | after.unknown) >> top & 1);
  set_flags(machine, which,
            flags_of_result(uop, after.bits) | (carry.bits & 1) * FLAG_CARRY |
                ((before.bits ^ after.bits) >> top & 1) * FLAG_OVERFLOW,
            unknown_flags_of_result(uop, after) | (carry.unknown & 1) * FLAG_CARRY |
                overflow_unknown * FLAG_OVERFLOW);
}

INLINE void forget_result(struct machine* machine, const struct uop* uop, u64 flags) {
  set_flags(machine, flags, 0, ALL_BITS);
  set_result(machine, uop, make_value(0, ALL_BITS));
}

INLINE void shift(struct machine* machine, const struct uop* uop, struct value a, struct value b) {
  if (UNLIKELY(b.unknown & count_mask(uop))) {
    forget_result(machine, uop, uop->aux);
    return;
  }
  const u64 count = b.bits & count_mask(uop);
  const struct value result =
      make_value(shift_bits(uop, a.bits, count), shift_bits(uop, a.unknown, count));
  if (uop->aux && count) {
    const u64 last_out = (uop->code == UOP_SHIFT_LEFT ? size_bits(uop) - count : count - 1) & 63;
    const u64 is_too_far = (size_bits(uop) - 1 - count) >> 63;
    set_shift_flags(machine, uop, uop->aux, a, result,
                    make_value(a.bits >> last_out, a.unknown >> last_out | is_too_far), count);
  }
  set_result(machine, uop, result);
}

// `high` and `low` side by side, shifted left by 0 to `width` bits: the upper half.
INLINE u64 funnel(u64 high, u64 low, u64 count, u64 width) {
  const u64 rest = width - count;
  return (high << count / 2 << (count - count / 2)) | (low >> rest / 2 >> (rest - rest / 2));
}

// Rotations are funnel shifts that fill from the operand itself.
INLINE void rotate_or_funnel(struct machine* machine, const struct uop* uop, struct value a,
                             struct value b) {
  const bool rotates = uop->code <= UOP_ROTATE_RIGHT;
  const bool goes_left = uop->code == UOP_ROTATE_LEFT || uop->code == UOP_FUNNEL_LEFT;
  const u64 which = rotates ? uop->aux : (u64)FLAGS_ALL;
  const u64 width = size_bits(uop);
  const u64 count = b.bits & count_mask(uop);
  if ((b.unknown & count_mask(uop)) || (!rotates && count >= width)) {
    forget_result(machine, uop, which);
    return;
  }
  const u64 steps = count & (width - 1);
  const struct value fill = rotates ? a : cut_to_size(uop, machine->registers[uop->aux]);
  const struct value result =
      goes_left ? make_value(funnel(a.bits, fill.bits, steps, width),
                             funnel(a.unknown, fill.unknown, steps, width))
                : make_value(funnel(fill.bits, a.bits, width - steps, width),
                             funnel(fill.unknown, a.unknown, width - steps, width));
  if (count) {
    const u64 last_out = (goes_left ? -count : count - 1) & (width - 1) & 63;
    set_shift_flags(machine, uop, which, a, result,
                    make_value(a.bits >> last_out, a.unknown >> last_out), count);
  }
  set_result(machine, uop, result);
}

INLINE void multiply_wide(struct machine* machine, const struct uop* uop, struct value a,
                          struct value b) {
  const u64 is_signed = mask_if(uop->code == UOP_MULTIPLY_HIGH_SIGNED);
  const u64 x = blend(is_signed, sign_extend(a.bits, uop->unused_bits), a.bits);
  const u64 y = blend(is_signed, sign_extend(b.bits, uop->unused_bits), b.bits);
  const u64 low = x * y;
  const u64 high =
      uop->unused_bits
          ? low >> (size_bits(uop) & 63)
          : multiply_high(x, y) - (((mask_if(x >> 63) & y) + (mask_if(y >> 63) & x)) & is_signed);
  const u64 high_if_it_fits = (u64)(sign_extend(low, uop->unused_bits) >> 63) & is_signed;
  const u64 unknown = mask_if(is_nonzero(a.unknown | b.unknown));
  set_flags(machine, uop->aux, mask_if(is_nonzero((high ^ high_if_it_fits) & size_mask(uop))),
            unknown | FLAG_ZERO | FLAG_PARITY | FLAG_SIGN);
  set_result(machine, uop, make_value(high, unknown));
}

// Long division of high:low, where high < divisor.
INLINE u64 divide_wide(u64 high, u64 low, u64 divisor) {
  if (high == 0) return low / divisor;
  NO_UNROLL
  for (int bit = 0; bit < 64; bit++) {
    const u64 shifted = high << 1 | low >> 63;
    const u64 borrows = (~shifted & divisor) | (~(shifted ^ divisor) & (shifted - divisor));
    const u64 fits = (high | opaque(~borrows)) >> 63;
    high = shifted - (divisor & mask_if(fits));
    low = low << 1 | fits;
  }
  return low;
}

INLINE u64 negate_if(u64 mask, u64 bits) { return (bits ^ mask) - mask; }

INLINE int divide(struct machine* machine, const struct uop* uop, struct value a, struct value b) {
  const struct value upper = cut_to_size(uop, machine->registers[uop->aux]);
  struct value* remainder = &machine->registers[(u8)(uop->dst + 1)];
  forget_result(machine, uop, FLAGS_ALL);
  *remainder = make_value(0, size_mask(uop));
  if (a.unknown | b.unknown | upper.unknown) return TRACE_RUNNING;

  const u64 is_signed = uop->code == UOP_DIVIDE_SIGNED;
  const u64 top = size_bits(uop) - 1;
  const u64 dividend_sign = mask_if(upper.bits >> top & is_signed);
  const u64 divisor_sign = mask_if(b.bits >> top & is_signed);
  const u64 divisor = negate_if(divisor_sign, b.bits) & size_mask(uop);
  u64 low = negate_if(dividend_sign, a.bits) & size_mask(uop);
  u64 high =
      ((upper.bits ^ dividend_sign) + (dividend_sign & (is_nonzero(low) ^ 1))) & size_mask(uop);
  if (high >= divisor) return TRACE_FAULT;
  if (uop->unused_bits) {
    low |= high << (size_bits(uop) & 63);
    high = 0;
  }
  const u64 quotient = divide_wide(high, low, divisor);
  const u64 quotient_sign = dividend_sign ^ divisor_sign;
  if (is_signed && quotient > (size_mask(uop) >> 1) - quotient_sign) return TRACE_FAULT;
  set_result(machine, uop, make_value(negate_if(quotient_sign, quotient), 0));
  *remainder = make_value(negate_if(dividend_sign, low - quotient * divisor) & size_mask(uop), 0);
  return TRACE_RUNNING;
}

INLINE u64 scatter_or_gather_bits(u64 bits, u64 mask, u64 gathers) {
  u64 result = 0;
  NO_UNROLL
  for (u64 dense = 1; dense != 0 && opaque(mask) != 0; dense <<= 1) {
    const u64 sparse = mask & -mask;
    result |=
        blend(gathers, dense, sparse) & mask_if(is_nonzero(bits & blend(gathers, sparse, dense)));
    mask ^= sparse;
  }
  return result;
}

INLINE u64 crc32c(u64 crc, u64 data, u64 width) {
  crc ^= data;
  NO_UNROLL
  for (u64 bit = 0; bit < 64 && bit < opaque(width); bit++)
    crc = crc >> 1 ^ (0x82f63b78 & mask_if(crc & 1));
  return crc;
}

// Operations whose result is a function of both operands as a whole, and that write no flags.
INLINE struct value transform_bits(const struct uop* uop, struct value a, struct value b) {
  const u64 unknown = mask_if(is_nonzero(a.unknown | b.unknown));
  switch (uop->code) {
    case UOP_SWAP_BYTES:
      return make_value(__builtin_bswap64(a.bits) >> (uop->unused_bits & 63),
                        __builtin_bswap64(a.unknown) >> (uop->unused_bits & 63));
    case UOP_COUNT_ONES:
      return make_value(count_ones(a.bits), unknown);
    case UOP_COUNT_TRAILING_ZEROS: {
      // String routines look at bytes past a string's end; those cannot change the count.
      const u64 deciding = (a.bits ^ (a.bits - 1)) & size_mask(uop);
      return make_value(count_ones(deciding & ~a.bits), mask_if(is_nonzero(a.unknown & deciding)));
    }
    case UOP_COUNT_LEADING_ZEROS:
      return make_value(size_bits(uop) - bit_length(a.bits), unknown);
    default:
      return make_value(
          scatter_or_gather_bits(a.bits, b.bits, mask_if(uop->code == UOP_GATHER_BITS)), unknown);
  }
}

SUBPROGRAM int run_rare_integer_op(struct machine* machine, const struct uop* uop) {
  if (!machine || !uop) return TRACE_FAULT;
  const struct value whole_a = machine->registers[uop->a];
  const struct value a = cut_to_size(uop, whole_a);
  const struct value b = cut_to_size(uop, operand_b(machine, uop));
  switch (uop->code) {
    case UOP_ADD_CARRY:
    case UOP_SUBTRACT_BORROW:
      add_or_subtract(machine, uop, a, b, (u64)uop->code - UOP_ADD_CARRY,
                      evaluate_condition(machine, FLAG_CARRY));
      break;
    case UOP_ROTATE_LEFT:
    case UOP_ROTATE_RIGHT:
    case UOP_FUNNEL_LEFT:
    case UOP_FUNNEL_RIGHT:
      rotate_or_funnel(machine, uop, a, b);
      break;
    case UOP_MULTIPLY_HIGH:
    case UOP_MULTIPLY_HIGH_SIGNED:
      multiply_wide(machine, uop, a, b);
      break;
    case UOP_DIVIDE:
    case UOP_DIVIDE_SIGNED:
      return divide(machine, uop, a, b);
    case UOP_CRC32:
      machine->registers[uop->dst] =
          make_value(crc32c((u32)whole_a.bits, b.bits, size_bits(uop)),
                     (u32)mask_if(is_nonzero((u32)whole_a.unknown | b.unknown)));
      break;
    default:
      set_result(machine, uop, transform_bits(uop, a, b));
  }
  return TRACE_RUNNING;
}
