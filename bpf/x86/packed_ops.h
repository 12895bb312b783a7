// Vector integer micro-ops. Each works on all the elements of one 64-bit lane at once.
#pragma once

#include "bpf/x86/machine.h"

struct elements {
  u64 bottoms;  // Each element's lowest bit.
  u64 tops;     // Each element's highest bit.
  u64 mask;     // The first element.
  u64 width;
};

INLINE struct elements elements_of(const struct uop* uop) {
  struct elements elements;
  elements.mask = size_mask(uop);
  elements.width = size_bits(uop);
  elements.bottoms = ALL_BITS / elements.mask;
  elements.tops = elements.bottoms << (elements.width - 1);
  return elements;
}

// Fills each element whose top bit is set.
INLINE u64 fill_from_tops(struct elements elements, u64 bits) {
  return ((bits & elements.tops) >> (elements.width - 1)) * elements.mask;
}

INLINE u64 fill_nonzero(struct elements elements, u64 bits) {
  return fill_from_tops(elements, nonzero_elements(bits, elements.tops));
}

INLINE u64 packed_difference(struct elements elements, u64 a, u64 b) {
  return ((a | elements.tops) - (b & ~elements.tops)) ^ ((a ^ ~b) & elements.tops);
}

INLINE u64 packed_below(struct elements elements, u64 a, u64 b) {
  return fill_from_tops(elements, (~a & b) | (~(a ^ b) & packed_difference(elements, a, b)));
}

INLINE u64 packed_arithmetic(u64 op, struct elements elements, u64 a, u64 b) {
  const u64 tops = elements.tops;
  switch (op) {
    case PACKED_ADD:
      return ((a & ~tops) + (b & ~tops)) ^ ((a ^ b) & tops);
    case PACKED_SUBTRACT:
      return packed_difference(elements, a, b);
    case PACKED_EQUAL:
      return ~fill_nonzero(elements, a ^ b);
    case PACKED_BELOW:
      return packed_below(elements, a, b);
    case PACKED_LESS:
      return packed_below(elements, a ^ tops, b ^ tops);
    case PACKED_MIN_UNSIGNED:
      return blend(packed_below(elements, a, b), a, b);
    case PACKED_MAX_UNSIGNED:
      return blend(packed_below(elements, a, b), b, a);
    case PACKED_MIN_SIGNED:
      return blend(packed_below(elements, a ^ tops, b ^ tops), a, b);
    default:
      return blend(packed_below(elements, a ^ tops, b ^ tops), b, a);
  }
}

INLINE u64 packed_shift(u64 op, struct elements elements, u64 bits, u64 count) {
  const u64 signs = op == PACKED_SHIFT_SIGNED ? fill_from_tops(elements, bits) : 0;
  if (count >= elements.width) return signs;
  const u64 kept = (elements.mask >> count) * elements.bottoms;
  return op == PACKED_SHIFT_LEFT ? (bits & kept) << count : blend(kept, bits >> count, signs);
}

// The multiplier that moves bit n * width to bit 64 - count + n, for each of `count` elements.
INLINE u64 gathering_multiplier(u64 width) {
  if (width == 8) return 0x0102040810204080;
  if (width == 16) return 0x1000200040008000;
  return width == 32 ? 0x4000000080000000 : 1ULL << 63;
}

INLINE u64 gather_signs(struct elements elements, u64 bits) {
  return ((bits & elements.tops) >> (elements.width - 1)) * gathering_multiplier(elements.width) >>
         ((64 - 64 / elements.width) & 63);
}

INLINE u64 spread_bits(struct elements elements, u64 bits) {
  const u64 count = 64 / elements.width;
  u64 own_bits = 0;  // Bit n of element n.
  NO_UNROLL
  for (u64 index = 0; index < 8 && index < opaque(count); index++) {
    own_bits |= 1ULL << ((index * (elements.width + 1)) & 63);
  }
  return fill_nonzero(elements, (bits & 0xff) * elements.bottoms & own_bits);
}

INLINE struct value shuffle_bytes(const struct machine* machine, u8 table, struct value picks) {
  struct value result = make_value(0, byte_per_bit(bit_per_byte(picks.unknown)));
  NO_UNROLL
  for (u64 position = 0; position < 64; position += 8) {
    const u64 pick = picks.bits >> position;
    const struct value* lane = &machine->registers[(u8)(table + (pick >> 3 & 1))];
    const u64 kept = 0xff & ~mask_if(pick >> 7 & 1);
    result.bits |= (lane->bits >> pick % 8 * 8 & kept) << position;
    result.unknown |= (lane->unknown >> pick % 8 * 8 & kept) << position;
  }
  return result;
}

INLINE struct value packed_result(const struct machine* machine, const struct uop* uop) {
  const struct elements elements = elements_of(uop);
  const struct value a = machine->registers[uop->a];
  const struct value b = machine->registers[uop->b];
  const u64 position = uop->imm & 63;
  switch (uop->aux) {
    case PACKED_SHIFT_LEFT:
    case PACKED_SHIFT_RIGHT:
    case PACKED_SHIFT_SIGNED: {
      const u64 count = b.bits + (u32)uop->imm;
      return make_value(
          packed_shift(uop->aux, elements, a.bits, count),
          packed_shift(uop->aux, elements, a.unknown, count) | mask_if(is_nonzero(b.unknown)));
    }
    case PACKED_GATHER_SIGNS:
      return make_value(a.bits | gather_signs(elements, b.bits) << position,
                        a.unknown | gather_signs(elements, b.unknown) << position);
    case PACKED_SPREAD_BITS:
      return make_value(spread_bits(elements, a.bits >> position),
                        spread_bits(elements, a.unknown >> position));
    case PACKED_BROADCAST:
      return make_value((a.bits & elements.mask) * elements.bottoms,
                        (a.unknown & elements.mask) * elements.bottoms);
    case PACKED_SHUFFLE:
      return shuffle_bytes(machine, uop->a, b);
    default:
      return make_value(packed_arithmetic(uop->aux, elements, a.bits, b.bits),
                        fill_nonzero(elements, a.unknown | b.unknown));
  }
}

SUBPROGRAM int run_packed_op(struct machine* machine, const struct uop* uop) {
  if (!machine || !uop) return TRACE_FAULT;
  machine->registers[uop->dst] = packed_result(machine, uop);
  return TRACE_RUNNING;
}
