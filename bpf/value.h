#pragma once

#include "bpf/portable.h"

#define ALL_BITS (~0ULL)
#define EACH_BYTE 0x0101010101010101ULL

// 64 bits, some of which may be unknown. What `bits` holds in those places means nothing.
struct value {
  u64 bits;
  u64 unknown;
};

INLINE struct value make_value(u64 bits, u64 unknown) {
  const struct value value = {bits, unknown};
  return value;
}

// A carry takes doubt about one bit to all those above it.
INLINE u64 spread_upward(u64 unknown) { return unknown | -unknown; }

// Of each element whose top bit is in `tops`: that bit, if the element is not zero.
INLINE u64 nonzero_elements(u64 bits, u64 tops) { return (((bits & ~tops) + ~tops) | bits) & tops; }

INLINE u64 bit_per_byte(u64 bits) {
  return (nonzero_elements(bits, EACH_BYTE << 7) >> 7) * 0x0102040810204080 >> 56;
}

INLINE u64 byte_per_bit(u64 bits) {
  return (nonzero_elements((bits & 0xff) * EACH_BYTE & 0x8040201008040201, EACH_BYTE << 7) >> 7) *
         0xff;
}

INLINE u64 count_ones(u64 bits) {
  bits -= bits >> 1 & EACH_BYTE * 0x55;
  bits = (bits & EACH_BYTE * 0x33) + (bits >> 2 & EACH_BYTE * 0x33);
  return opaque((bits + (bits >> 4)) & EACH_BYTE * 0x0f) * EACH_BYTE >> 56;
}

// The position of the highest set bit, plus one.
INLINE u64 bit_length(u64 bits) {
  for (int shift = 1; shift < 64; shift *= 2) bits |= bits >> shift;
  return count_ones(bits);
}

INLINE u64 multiply_high(u64 a, u64 b) {
  const u64 a_low = opaque((u32)a), a_high = opaque(a >> 32);
  const u64 b_low = opaque((u32)b), b_high = opaque(b >> 32);
  const u64 middle = a_high * b_low + (a_low * b_low >> 32);
  return a_high * b_high + (middle >> 32) + ((a_low * b_high + (u32)middle) >> 32);
}
