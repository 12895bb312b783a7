// Instructions that rearrange elements.

#include "unwind/x86/lift/lanes.h"
#include "unwind/x86/lift/rules.h"

namespace forerun::lift {
namespace {

// Where one element of the result comes from. Most shuffles work within 128-bit blocks.
struct Place {
  const Lanes& first;
  const Lanes& second;
  int index;
  int per_block;
  int selector;

  int in_block() const { return index % per_block; }
  int field(int number, int bits) const {
    return selector >> (number * bits % 8) & ((1 << bits) - 1);
  }
  // Element `at` of the same block of `vector`; zero outside the block.
  Element of(const Lanes& vector, int at) const {
    return at >= 0 && at < per_block ? Element{&vector, index - in_block() + at} : Element{};
  }
};

using Pick = std::function<Element(const Place&)>;

void rearrange(Builder& b, const Lanes& first, const Lanes& second, int bits, const Pick& pick) {
  write_lanes(b, assemble(b, lane_count(b), bits, [&](int index) {
                return pick({first, second, index, 128 / bits, static_cast<int>(b.selector())});
              }));
}

Rule from_two(int bits, const Pick& pick) {
  return [=](Builder& b) {
    const std::array<Lanes, 2> sources = read_sources(b);
    rearrange(b, sources[0], sources[1], bits, pick);
  };
}

// The source is the last operand before any immediate. Forms steered by a vector are not lifted.
Rule from_one(int bits, const Pick& pick) {
  return [=](Builder& b) {
    const int last = b.visible_operands() - 1;
    const int index = b.is_immediate(last) ? last - 1 : last;
    if (index > 1) return b.give_up();
    const Lanes source = read_lanes(b, index);
    rearrange(b, source, source, bits, pick);
  };
}

Rule interleave(int bits, int half) {
  return from_two(bits, [half](const Place& p) {
    return p.of(p.index % 2 != 0 ? p.second : p.first, half * p.per_block / 2 + p.in_block() / 2);
  });
}

Rule shuffle_words(int half) {
  return from_one(16, [half](const Place& p) {
    return p.of(p.first, p.in_block() / 4 == half ? 4 * half + p.field(p.index, 2) : p.in_block());
  });
}

Rule blend(int bits) {
  return from_two(bits, [](const Place& p) {
    return Element{p.field(p.index, 1) != 0 ? &p.second : &p.first, p.index};
  });
}

Rule blend_by_signs(int bits) {
  return [bits](Builder& b) {
    const std::array<Lanes, 2> sources = read_sources(b);
    const Lanes signs = is_avx(b) ? read_lanes(b, 3) : lanes_of(ZYDIS_REGISTER_XMM0, R_UNKNOWN);
    write_each_lane(b, [&](int lane, Reg result) {
      const Reg chosen =
          b.compute(UOP_PACKED, bits, signs[lane], immediate(bits - 1), PACKED_SHIFT_SIGNED);
      const Reg kept = b.compute(UOP_AND, 64, sources[0][lane], b.complement(chosen));
      b.emit(UOP_OR, 64, result, kept, b.compute(UOP_AND, 64, sources[1][lane], chosen));
    });
  };
}

// Each narrow element goes to the top of its wide one, and a shift extends it.
Rule widen(int from_bits, int to_bits, packed_op shift) {
  return [=](Builder& b) {
    const Lanes source = read_lanes(b, 1);
    const int ratio = to_bits / from_bits;
    const Lanes spread = assemble(b, lane_count(b), from_bits, [&](int index) {
      return index % ratio == ratio - 1 ? Element{&source, index / ratio} : Element{};
    });
    write_each_lane(b, [&](int lane, Reg result) {
      b.emit(UOP_PACKED, to_bits, result, spread[lane], immediate(to_bits - from_bits), shift);
    });
  };
}

// Halves each element of both sources, saturating to [low, high].
Rule narrow(int bits, int64_t low, int64_t high) {
  return [=](Builder& b) {
    std::array<Lanes, 2> sources = read_sources(b);
    const auto in_each = [&](int64_t limit) {
      return b.compute(UOP_PACKED, bits, b.constant(limit), {}, PACKED_BROADCAST);
    };
    const Reg lows = in_each(low), highs = in_each(high);
    for (Lanes& source : sources) {
      for (int lane = 0; lane < lane_count(b); ++lane) {
        source[lane] = b.compute(UOP_PACKED, bits, source[lane], lows, PACKED_MAX_SIGNED);
        b.emit(UOP_PACKED, bits, source[lane], source[lane], highs, PACKED_MIN_SIGNED);
      }
    }
    rearrange(b, sources[0], sources[1], bits / 2, [](const Place& p) {
      return p.of(p.in_block() < p.per_block / 2 ? p.first : p.second,
                  2 * p.in_block() % p.per_block);
    });
  };
}

void shuffle_bytes(Builder& b) {
  const std::array<Lanes, 2> sources = read_sources(b);
  Lanes result;
  for (int lane = 0; lane < lane_count(b); ++lane) {
    const Reg table = sources[0][lane & ~1];
    result[lane] = table == R_UNKNOWN
                       ? R_UNKNOWN
                       : b.compute(UOP_PACKED, 8, table, sources[1][lane], PACKED_SHUFFLE);
  }
  write_lanes(b, result);
}

}  // namespace

void add_shuffle_rules(Rules& rules) {
  for (const int half : {0, 1}) {
    const std::string name = half == 0 ? "unpckl" : "unpckh";
    rules.add("p" + name + "bw", interleave(8, half));
    rules.add("p" + name + "wd", interleave(16, half));
    rules.add("p" + name + "dq", interleave(32, half));
    rules.add("p" + name + "qdq", interleave(64, half));
    rules.add(name + "ps", interleave(32, half));
    rules.add(name + "pd", interleave(64, half));
  }
  rules.add("pshufd permilps",
            from_one(32, [](const Place& p) { return p.of(p.first, p.field(p.index, 2)); }));
  rules.add("permilpd",
            from_one(64, [](const Place& p) { return p.of(p.first, p.field(p.index, 1)); }));
  rules.add("pshuflw", shuffle_words(0));
  rules.add("pshufhw", shuffle_words(1));
  rules.add("pshufb", shuffle_bytes);
  rules.add("shufps", from_two(32, [](const Place& p) {
              return p.of(p.in_block() < 2 ? p.first : p.second, p.field(p.index, 2));
            }));
  rules.add("shufpd", from_two(64, [](const Place& p) {
              return p.of(p.in_block() < 1 ? p.first : p.second, p.field(p.index, 1));
            }));
  rules.add("movddup", from_one(64, [](const Place& p) { return p.of(p.first, 0); }));
  rules.add("movsldup",
            from_one(32, [](const Place& p) { return p.of(p.first, p.in_block() & ~1); }));
  rules.add("movshdup",
            from_one(32, [](const Place& p) { return p.of(p.first, p.in_block() | 1); }));
  rules.add("pslldq",
            from_one(8, [](const Place& p) { return p.of(p.first, p.in_block() - p.selector); }));
  rules.add("psrldq",
            from_one(8, [](const Place& p) { return p.of(p.first, p.in_block() + p.selector); }));
  rules.add("palignr", from_two(8, [](const Place& p) {
              const int at = p.in_block() + p.selector;
              return at < 16 ? p.of(p.second, at) : p.of(p.first, at - 16);
            }));
  rules.add("permq permpd", from_one(64, [](const Place& p) {
              return Element{&p.first, (p.index & ~3) + p.field(p.index, 2)};
            }));
  rules.add("perm2f128 perm2i128", from_two(128, [](const Place& p) {
              const int field = p.field(p.index, 4);
              return field & 8 ? Element{} : Element{field & 2 ? &p.second : &p.first, field & 1};
            }));

  rules.add("pblendw", blend(16));
  rules.add("pblendd blendps", blend(32));
  rules.add("blendpd", blend(64));
  rules.add("pblendvb", blend_by_signs(8));
  rules.add("blendvps", blend_by_signs(32));
  rules.add("blendvpd", blend_by_signs(64));

  for (const SizeSuffix& from : kSizeSuffixes) {
    for (const SizeSuffix& to : kSizeSuffixes) {
      rules.add("pmovzx" + from.letter + to.letter, widen(from.bits, to.bits, PACKED_SHIFT_RIGHT));
      rules.add("pmovsx" + from.letter + to.letter, widen(from.bits, to.bits, PACKED_SHIFT_SIGNED));
    }
  }
  rules.add("packsswb", narrow(16, INT8_MIN, INT8_MAX));
  rules.add("packuswb", narrow(16, 0, UINT8_MAX));
  rules.add("packssdw", narrow(32, INT16_MIN, INT16_MAX));
  rules.add("packusdw", narrow(32, 0, UINT16_MAX));
}

}  // namespace forerun::lift
