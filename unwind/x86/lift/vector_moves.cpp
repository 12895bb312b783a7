// Loads, stores, inserts, extracts and broadcasts of vectors and their elements.

#include <algorithm>

#include "unwind/x86/lift/lanes.h"
#include "unwind/x86/lift/rules.h"

namespace forerun::lift {
namespace {

void move_whole(Builder& b) {
  if (!b.is_memory(1)) return write_lanes(b, read_lanes(b, 1));
  const MemoryAddress address = b.address(1);
  write_each_lane(b,
                  [&](int lane, Reg result) { b.load(result, b.advance(address, 8 * lane), 64); });
}

// The element that `which` selects, with zeros above it.
void extract_element(Builder& b, int bits, unsigned which) {
  const int index = static_cast<int>(which % (lane_count(b, 1) * 64 / bits));
  if (b.is_memory(1) && is_vector_register(b.operand(0)) && write_mask(b) == R_ZERO) {
    Lanes value;
    value[0] = b.load(result_lanes(b)[0], b.address(1), bits);
    return write_lanes(b, value);
  }
  const Lanes source = read_lanes(b, 1);
  write_lanes(b, assemble(b, lane_count(b), bits,
                          [&](int at) { return at == 0 ? Element{&source, index} : Element{}; }));
}

// The first source, with one element replaced by one of the second.
void insert_element(Builder& b, int bits, unsigned to, int from = 0) {
  const std::array<Lanes, 2> sources = read_sources(b);
  const int index = static_cast<int>(to % (lane_count(b) * 64 / bits));
  write_lanes(b, assemble(b, lane_count(b), bits, [&](int at) {
                return at == index ? Element{&sources[1], from} : Element{sources.data(), at};
              }));
}

Rule move_scalar(int bits) {
  return [bits](Builder& b) {
    if (write_mask(b) != R_ZERO) return b.give_up();
    if (b.is_memory(0) || b.is_memory(1)) return extract_element(b, bits, 0);
    insert_element(b, bits, 0);
  };
}

Rule move_half(int half) {
  return [half](Builder& b) {
    b.is_memory(0) ? extract_element(b, 64, half) : insert_element(b, 64, half);
  };
}

void insert_single(Builder& b) {
  const std::array<Lanes, 2> sources = read_sources(b);
  const int selector = static_cast<int>(b.selector());
  const int from = b.is_memory(first_source(b) + 1) ? 0 : selector >> 6;
  write_lanes(b, assemble(b, 2, 32, [&](int at) {
                if (selector >> at & 1) return Element{};
                return at == (selector >> 4 & 3) ? Element{&sources[1], from}
                                                 : Element{sources.data(), at};
              }));
}

Rule broadcast(int bits) {
  return [bits](Builder& b) {
    Lanes source = read_lanes(b, 1);
    if (bits < 64) source[0] = b.compute(UOP_PACKED, bits, source[0], {}, PACKED_BROADCAST);
    write_lanes(b, assemble(b, lane_count(b), std::max(bits, 64),
                            [&](int) { return Element{&source, 0}; }));
  };
}

Rule clear_registers(int first_lane) {
  return [first_lane](Builder& b) {
    for (int number = 0; number < 16; ++number) {
      clear_lanes(b, static_cast<ZydisRegister>(ZYDIS_REGISTER_XMM0 + number), first_lane);
    }
  };
}

void add_element_rules(Rules& rules, const std::string& inserts, const std::string& extracts,
                       int bits) {
  rules.add(inserts, [bits](Builder& b) { insert_element(b, bits, b.selector()); });
  rules.add(extracts, [bits](Builder& b) { extract_element(b, bits, b.selector()); });
}

}  // namespace

void add_vector_move_rules(Rules& rules) {
  rules.add(
      "movaps movups movapd movupd movdqa movdqu movdqa32 movdqa64 movdqu8 movdqu16 movdqu32 "
      "movdqu64 lddqu "
      "movntdq movntdqa movntps movntpd",
      move_whole);
  rules.add("movd movq",
            [](Builder& b) { extract_element(b, std::min({b.bits(0), b.bits(1), 64}), 0); });
  rules.add("movss", move_scalar(32));
  rules.add("movsd", move_scalar(64));
  rules.add("movlps movlpd", move_half(0));
  rules.add("movhps movhpd", move_half(1));
  rules.add("movlhps", [](Builder& b) { insert_element(b, 64, 1); });
  rules.add("movhlps", [](Builder& b) { insert_element(b, 64, 0, 1); });
  rules.add("insertps", insert_single);
  rules.add("extractps", [](Builder& b) { extract_element(b, 32, b.selector()); });
  for (const auto& [letter, bits] : kSizeSuffixes) {
    add_element_rules(rules, "pinsr" + letter, "pextr" + letter, bits);
    rules.add("pbroadcast" + letter, broadcast(bits));
  }
  add_element_rules(rules, "insertf128 inserti128 insertf32x4 inserti32x4 insertf64x2 inserti64x2",
                    "extractf128 extracti128 extractf32x4 extracti32x4 extractf64x2 extracti64x2",
                    128);
  add_element_rules(rules, "insertf64x4 inserti64x4", "extractf64x4 extracti64x4", 256);
  rules.add("broadcastss", broadcast(32));
  rules.add("broadcastsd", broadcast(64));
  rules.add("broadcastf128 broadcasti128 broadcastf32x4 broadcasti32x4", broadcast(128));
  rules.add("zeroupper", clear_registers(2));
  rules.add("zeroall", clear_registers(0));
}

}  // namespace forerun::lift
