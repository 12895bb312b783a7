#pragma once

#include <algorithm>
#include <cstdint>

// Clang packs several numbers into a DWARF discriminator. Flow-sensitive builds use another layout,
// which profiles keep whole.
namespace forerun::discriminator {

// Pseudo-probe builds store a call's probe id in bits 3-18, or in bits 3-15 beside a base.
constexpr bool holds_probe(uint32_t packed) { return (packed & 7) == 7 && packed > 7; }
constexpr bool holds_base_beside_probe(uint32_t packed) { return (packed >> 28 & 1) != 0; }
constexpr uint32_t probe_id(uint32_t packed) {
  return packed >> 3 & (holds_base_beside_probe(packed) ? 0x1fff : 0xffff);
}

// Other builds store a sequence of numbers. A set low bit is a zero; the rest take 7 or 14 bits.
constexpr uint32_t first_number(uint32_t packed) {
  if (packed & 1) return 0;
  return (packed >> 1 & 0x1f) | (packed & 0x40 ? packed >> 2 & 0xfe0 : 0);
}
constexpr uint32_t after_first_number(uint32_t packed) {
  return packed >> (packed & 1 ? 1 : packed & 0x40 ? 14 : 7);
}

// Tells apart the blocks of one source line.
constexpr uint32_t base(uint32_t packed) {
  if (!holds_probe(packed)) return first_number(packed);
  return holds_base_beside_probe(packed) ? packed >> 16 & 7 : probe_id(packed);
}

// How many source iterations one run of an unrolled or vectorised instruction stands for.
constexpr uint32_t duplication_factor(uint32_t packed) {
  return std::max(1U, first_number(after_first_number(packed)));
}

}  // namespace forerun::discriminator
