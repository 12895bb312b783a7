// IEEE 754 single and double precision in integer arithmetic, since BPF has no other. Only ordinary
// cases are computed: a result that involves a subnormal, an infinity or a NaN is unknown, and so
// is one that depends on the rounding mode unless that is known to be the default. Comparisons also
// take infinities and NaNs.
#pragma once

#include "bpf/x86/machine.h"

// (-1)^sign * high.low * 2^exponent, where `high` is the integral part. Once normalised, the top
// bit of `high` is set, or the number is zero.
struct unpacked {
  u64 high;
  u64 low;  // Its last bit is set if any lower one would be.
  s64 exponent;
  u64 sign;
};

INLINE u64 fraction_bits(u64 width) { return width == 64 ? 52 : 23; }
INLINE u64 max_exponent(u64 width) { return width == 64 ? 0x7ff : 0xff; }
INLINE u64 magnitude_of(u64 bits, u64 width) { return bits & (ALL_BITS >> (65 - width)); }
INLINE u64 infinity_bits(u64 width) { return max_exponent(width) << fraction_bits(width); }

INLINE bool is_subnormal(u64 bits, u64 width) {
  return magnitude_of(bits, width) - 1 < (1ULL << fraction_bits(width)) - 1;
}

// Fails unless the number is normal or zero.
SUBPROGRAM int unpack_float(struct unpacked* number, u64 bits, u64 width) {
  width = width == 64 ? 64 : 32;
  const u64 magnitude = magnitude_of(bits, width);
  if (!number || is_subnormal(bits, width) || magnitude >= infinity_bits(width)) return false;
  number->sign = bits >> (width - 1) & 1;
  number->high = magnitude << (63 - fraction_bits(width)) | is_nonzero(magnitude) << 63;
  number->low = 0;
  number->exponent = (s64)((magnitude >> fraction_bits(width)) - max_exponent(width) / 2 - 63);
  return true;
}

INLINE void normalise(struct unpacked* number) {
  if (number->high == 0) {
    number->high = number->low;
    number->low = 0;
    number->exponent -= 64;
  }
  const u64 count = (64 - bit_length(number->high)) & 63;
  number->high = number->high << count | number->low >> 1 >> (63 - count);
  number->low <<= count;
  number->exponent -= (s64)count;
}

// Rounds to nearest, ties to even. Returns whether the result is inexact.
SUBPROGRAM int pack_float(struct value* result, const struct unpacked* number, u64 width) {
  if (!result || !number) return 0;
  width = width == 64 ? 64 : 32;
  const u64 sign = number->sign << (width - 1);
  if (number->high == 0) {
    *result = make_value(sign, 0);
    return 0;
  }
  const u64 kept = number->high >> (63 - fraction_bits(width));
  const u64 dropped = number->high << (fraction_bits(width) + 1) | is_nonzero(number->low);
  const u64 rounds_up = dropped >> 63 & is_nonzero(dropped << 1 | (kept & 1));
  const u64 exponent = (u64)number->exponent + 63 + max_exponent(width) / 2;
  // The leading 1 of `kept` adds to the exponent, as does a carry from rounding.
  const u64 magnitude = ((exponent - 1) << fraction_bits(width)) + kept + rounds_up;
  const bool is_normal = exponent - 1 < max_exponent(width) - 1 && magnitude < infinity_bits(width);
  *result = make_value(sign | magnitude, is_normal ? 0 : ALL_BITS >> (64 - width));
  return (int)is_nonzero(dropped);
}

INLINE void shift_right_sticky(struct unpacked* number, u64 count) {
  number->exponent += (s64)count;
  if (count >= 64) {
    number->low = number->high | is_nonzero(number->low);
    number->high = 0;
    count = count < 127 ? count - 64 : 63;
  }
  count &= 63;
  const u64 lost = number->low << 1 << (63 - count);
  number->low = number->low >> count | number->high << 1 << (63 - count) | is_nonzero(lost);
  number->high >>= count;
}

SUBPROGRAM int add_floats(struct unpacked* sum, const struct unpacked* addend) {
  if (!sum || !addend) return 0;
  if (addend->high == 0) {
    if (sum->high == 0) sum->sign &= addend->sign;
    return 0;
  }
  struct unpacked smaller = *addend;
  if (sum->high == 0 || sum->exponent < addend->exponent ||
      (sum->exponent == addend->exponent && sum->high < addend->high)) {
    smaller = *sum;
    *sum = *addend;
    if (smaller.high == 0) return 0;
  }
  shift_right_sticky(sum, 1);  // Room for a carry.
  shift_right_sticky(&smaller, (u64)(sum->exponent - smaller.exponent));
  if (sum->sign == smaller.sign) {
    sum->low += smaller.low;
    sum->high += smaller.high + (sum->low < smaller.low);
  } else {
    sum->high -= smaller.high + (sum->low < smaller.low);
    sum->low -= smaller.low;
    sum->sign &= is_nonzero(sum->high | sum->low);
  }
  normalise(sum);
  return 0;
}

// Exact, so that an addition can follow before rounding.
INLINE void multiply_floats(struct unpacked* product, const struct unpacked* factor) {
  product->low = product->high * factor->high;
  product->high = multiply_high(product->high, factor->high);
  product->exponent += factor->exponent + 64;
  product->sign ^= factor->sign;
  normalise(product);
}

// Significands have at most 53 bits, so each machine division yields 10 more of the quotient.
INLINE void divide_floats(struct unpacked* quotient, const struct unpacked* divisor) {
  const u64 denominator = divisor->high >> 11;
  u64 remainder = quotient->high >> 11;
  u64 digits = 0;
  for (int round = 0; round < 6; round++) {
    const u64 digit = (remainder << 10) / denominator;
    remainder = (remainder << 10) - digit * denominator;
    digits = (digits << 10) + digit;
  }
  quotient->high = digits;
  quotient->low = is_nonzero(remainder);
  quotient->exponent -= divisor->exponent + 60;
  quotient->sign ^= divisor->sign;
  normalise(quotient);
}

// Digit by digit, to 56 bits.
INLINE void take_square_root(struct unpacked* number) {
  const u64 is_odd = number->exponent & 1;
  u64 radicand = number->high >> is_odd;
  u64 root = 0, remainder = 0;
  NO_UNROLL
  for (int digit = 0; digit < 56; digit++) {
    remainder = remainder << 2 | radicand >> 62;
    radicand <<= 2;
    const u64 trial = root << 2 | 1;
    const u64 fits = opaque(trial - 1 - remainder) >> 63;
    remainder -= trial & mask_if(fits);
    root = root << 1 | fits;
  }
  number->high = root;
  number->low = is_nonzero(remainder);
  number->exponent = ((number->exponent + (s64)is_odd) >> 1) - 24;
  normalise(number);
}

// Leaves the magnitude in `high`, with exponent 0. The number must be below 2^63.
INLINE void round_to_integer(struct unpacked* number, u64 rounding) {
  shift_right_sticky(number, (u64)-number->exponent);
  if (rounding == ROUND_NEAREST || rounding == ROUND_BY_MODE) {
    number->high += number->low >> 63 & is_nonzero(number->low << 1 | (number->high & 1));
  } else if (rounding == ROUND_UP - number->sign) {
    number->high += is_nonzero(number->low);
  }
  number->low = 0;
}

INLINE u64 relation_of(u64 a, u64 b, u64 width) {
  const u64 a_size = magnitude_of(a, width), b_size = magnitude_of(b, width);
  if (a_size > infinity_bits(width) || b_size > infinity_bits(width)) return RELATION_UNORDERED;
  const s64 a_rank = (s64)(a == a_size ? a_size : -a_size);
  const s64 b_rank = (s64)(b == b_size ? b_size : -b_size);
  if (a_rank == b_rank) return RELATION_EQUAL;
  return a_rank < b_rank ? RELATION_LESS : RELATION_GREATER;
}

SUBPROGRAM int compare_floats(struct machine* machine, const struct uop* uop) {
  if (!machine || !uop) return TRACE_FAULT;
  const u64 width = uop->unused_bits ? 32 : 64;
  const struct value a = cut_to_size(uop, machine->registers[uop->a]);
  const struct value b = cut_to_size(uop, machine->registers[uop->b]);
  // MXCSR may say that subnormals are zero.
  const bool is_known =
      !(a.unknown | b.unknown) && !is_subnormal(a.bits, width) && !is_subnormal(b.bits, width);
  const u64 unknown = opaque(is_known ? 0 : ALL_BITS);
  const u64 relation = opaque(relation_of(a.bits, b.bits, width));
  if (uop->aux == FLOAT_COMPARE) {
    const u64 unordered =
        mask_if(relation / RELATION_UNORDERED) & (FLAG_CARRY | FLAG_ZERO | FLAG_PARITY);
    set_flags(machine, FLAGS_ALL,
              unordered | is_nonzero(relation & RELATION_LESS) * FLAG_CARRY |
                  is_nonzero(relation & RELATION_EQUAL) * FLAG_ZERO,
              unknown & (FLAG_CARRY | FLAG_ZERO | FLAG_PARITY));
  } else if (uop->aux == FLOAT_TEST) {
    set_result(machine, uop, make_value(mask_if(is_nonzero(relation & (u64)uop->imm)), unknown));
  } else {
    const u64 picks_a = uop->aux == FLOAT_MIN ? RELATION_LESS : RELATION_GREATER;
    set_result(machine, uop, make_value(relation == picks_a ? a.bits : b.bits, unknown));
  }
  return TRACE_RUNNING;
}

INLINE bool unpack_register(struct unpacked* number, const struct machine* machine,
                            const struct uop* uop, u8 which) {
  const struct value value = cut_to_size(uop, machine->registers[which]);
  return !value.unknown && unpack_float(number, value.bits, size_bits(uop));
}

// Applies the operation to `number`, which holds operand A. Fails if the result is unknown.
SUBPROGRAM int compute_float(struct unpacked* number, const struct machine* machine,
                             const struct uop* uop) {
  if (!number || !machine || !uop) return false;
  struct unpacked other = {0, 0, 0, 0};
  if (!unpack_register(&other, machine, uop, uop->b)) return false;
  switch (uop->aux) {
    case FLOAT_SUBTRACT:
    case FLOAT_ADD:
      other.sign ^= uop->aux == FLOAT_SUBTRACT;
      add_floats(number, &other);
      return true;
    case FLOAT_MULTIPLY:
    case FLOAT_MULTIPLY_ADD:
      multiply_floats(number, &other);
      if (uop->aux == FLOAT_MULTIPLY) return true;
      if (!unpack_register(&other, machine, uop, (u8)uop->imm)) return false;
      add_floats(number, &other);
      return true;
    case FLOAT_DIVIDE:
      if (other.high == 0) return false;
      divide_floats(number, &other);
      return true;
    case FLOAT_SQUARE_ROOT:
      if (number->high == 0) return true;
      take_square_root(number);
      return !number->sign;
    case FLOAT_TO_INTEGER:
    case FLOAT_ROUND:
      if (number->exponent >= 0) return uop->aux == FLOAT_ROUND;
      round_to_integer(number, (u64)uop->imm);
      if (uop->aux == FLOAT_ROUND) normalise(number);
      return true;
    default:
      return true;
  }
}

SUBPROGRAM int run_float_op(struct machine* machine, const struct uop* uop) {
  if (!machine || !uop) return TRACE_FAULT;
  const u64 op = uop->aux;
  if (op >= FLOAT_MIN && op <= FLOAT_TEST) return compare_floats(machine, uop);

  // Single precision comes out zero-extended even when unknown.
  u64 unused_bits = uop->unused_bits;
  if (op == FLOAT_RESIZE) unused_bits ^= 32;
  if (op == FLOAT_TO_INTEGER) unused_bits = uop->scale;
  unused_bits = opaque(unused_bits) & 63;
  struct value result = make_value(0, ALL_BITS >> unused_bits);

  struct unpacked number = {0, 0, 0, 0};
  const bool is_mode_known = machine->registers[R_FLOAT_MODE].bits == 0;
  bool is_known =
      is_mode_known || (op != FLOAT_TO_INTEGER && op != FLOAT_ROUND) || uop->imm != ROUND_BY_MODE;
  if (op == FLOAT_FROM_INTEGER) {
    const struct value integer = machine->registers[uop->a];
    is_known = is_known && !integer.unknown;
    number.sign = integer.bits >> 63;
    number.high = (integer.bits ^ mask_if(number.sign)) + number.sign;
    normalise(&number);
  } else {
    is_known = is_known && unpack_register(&number, machine, uop, uop->a) &&
               compute_float(&number, machine, uop);
  }
  if (is_known && op != FLOAT_TO_INTEGER) {
    const bool is_inexact = pack_float(&result, &number, 64 - unused_bits);
    // The sign of a zero sum depends on the rounding mode too.
    const bool is_sum = op == FLOAT_ADD || op == FLOAT_SUBTRACT || op == FLOAT_MULTIPLY_ADD;
    if (!is_mode_known && (is_inexact || (is_sum && number.high == 0)))
      result.unknown = ALL_BITS >> unused_bits;
  } else if (is_known && number.high >> (63 - unused_bits) == 0) {
    result = make_value(
        ((number.high ^ mask_if(number.sign)) + number.sign) & ALL_BITS >> unused_bits, 0);
  }
  machine->registers[uop->dst] = result;
  return TRACE_RUNNING;
}
