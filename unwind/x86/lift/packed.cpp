// Vector logic, integer arithmetic and comparisons: what vectorised loops and the C library's
// string routines are made of.

#include "unwind/x86/lift/lanes.h"
#include "unwind/x86/lift/rules.h"

namespace forerun::lift {
namespace {

using LaneOp = std::function<void(Builder& b, Reg result, Reg first, Reg second)>;

// A bit for each element, from its sign, into `result`.
void gather_signs(Builder& b, Reg result, int lanes, int bits,
                  const std::function<Reg(int lane)>& lane_value) {
  const Reg gathered = b.temporary();
  for (int lane = 0; lane < lanes; ++lane) {
    const Builder::Scratch scratch(b);
    b.emit(UOP_PACKED, bits, lane == lanes - 1 ? result : gathered, lane == 0 ? R_ZERO : gathered,
           {lane_value(lane), 0, lane * 64 / bits}, PACKED_GATHER_SIGNS);
  }
}

// AVX-512 comparisons write a mask register, a bit for each element of `bits`.
void apply(Builder& b, const LaneOp& op, int bits, bool equal_sources_cancel) {
  const std::array<Lanes, 2> sources = read_sources(b, equal_sources_cancel);
  if (is_vector_register(b.operand(0))) {
    return write_each_lane(
        b, [&](int lane, Reg result) { op(b, result, sources[0][lane], sources[1][lane]); });
  }
  const Reg mask = write_mask(b);
  const Reg target = b.read(0);
  const Reg signs = mask == R_ZERO ? target : b.temporary();
  gather_signs(b, signs, lane_count(b, 1), bits, [&](int lane) {
    const Reg result = b.temporary();
    op(b, result, sources[0][lane], sources[1][lane]);
    return result;
  });
  if (mask != R_ZERO) b.emit(UOP_AND, 64, target, signs, mask);
}

Rule lanewise(const LaneOp& op, int bits = 64, bool equal_sources_cancel = false) {
  return [=](Builder& b) { apply(b, op, bits, equal_sources_cancel); };
}

LaneOp scalar(uop_code code) {
  return [code](Builder& b, Reg result, Reg first, Reg second) {
    b.emit(code, 64, result, first, second);
  };
}

LaneOp packed(packed_op op, int bits) {
  return [=](Builder& b, Reg result, Reg first, Reg second) {
    b.emit(UOP_PACKED, bits, result, first, second, op);
  };
}

LaneOp swapped(const LaneOp& op) {
  return [op](Builder& b, Reg result, Reg first, Reg second) { op(b, result, second, first); };
}

LaneOp negated(const LaneOp& op) {
  return [op](Builder& b, Reg result, Reg first, Reg second) {
    op(b, result, first, second);
    b.emit(UOP_XOR, 64, result, result, immediate(-1));
  };
}

void and_not(Builder& b, Reg result, Reg first, Reg second) {
  b.emit(UOP_AND, 64, result, b.complement(first), second);
}

LaneOp no_common_bits(int bits) {
  return [bits](Builder& b, Reg result, Reg first, Reg second) {
    packed(PACKED_EQUAL, bits)(b, result, b.compute(UOP_AND, 64, first, second), R_ZERO);
  };
}

// The immediate picks ==, <, <= or false; bit 2 negates.
Rule compare_by_selector(packed_op less, int bits) {
  return [=](Builder& b) {
    const LaneOp never = [](Builder& builder, Reg result, Reg, Reg) {
      builder.move(result, R_ZERO);
    };
    const LaneOp ops[] = {packed(PACKED_EQUAL, bits), packed(less, bits),
                          negated(swapped(packed(less, bits))), never};
    const LaneOp& op = ops[b.selector() % 4];
    apply(b, b.selector() & 4 ? negated(op) : op, bits, true);
  };
}

Rule shift(packed_op op, int bits) {
  return [=](Builder& b) {
    const int first = first_source(b);
    const Lanes value = read_lanes(b, first);
    const Source count = b.is_immediate(first + 1)
                             ? immediate(static_cast<int32_t>(b.selector()))
                             : b.move(b.temporary(), read_lanes(b, first + 1)[0]);
    write_each_lane(
        b, [&](int lane, Reg result) { b.emit(UOP_PACKED, bits, result, value[lane], count, op); });
  };
}

Rule move_signs(int bits) {
  return [bits](Builder& b) {
    const Lanes source = read_lanes(b, 1);
    gather_signs(b, b.read(0), lane_count(b, 1), bits, [&](int lane) { return source[lane]; });
  };
}

LaneOp multiply_elements(int bits) {
  return [bits](Builder& b, Reg result, Reg first, Reg second) {
    const Reg products = b.temporary();
    for (int position = 0; position < 64; position += bits) {
      const Builder::Scratch scratch(b);
      const Reg factor = b.compute(UOP_SHIFT_RIGHT, 64, first, immediate(position));
      const Reg product = b.compute(UOP_MULTIPLY, bits, factor,
                                    b.compute(UOP_SHIFT_RIGHT, 64, second, immediate(position)));
      b.deposit(products, position == 0 ? R_ZERO : products, position, product, 0, bits);
    }
    b.move(result, products);
  };
}

void multiply_low_halves(Builder& b, Reg result, Reg first, Reg second) {
  const Reg factor = b.move(b.temporary(), first, 32);
  b.emit(UOP_MULTIPLY, 64, result, factor, b.move(b.temporary(), second, 32));
}

void test_vectors(Builder& b) {
  const Lanes first = read_lanes(b, 0), second = read_lanes(b, 1);
  b.set_flags(FLAGS_ALL, R_ZERO);
  for (const int flag : {FLAG_ZERO, FLAG_CARRY}) {
    const Reg any = b.move(b.temporary(), R_ZERO);
    for (int lane = 0; lane < lane_count(b); ++lane) {
      const Builder::Scratch scratch(b);
      const Reg mask = flag == FLAG_ZERO ? first[lane] : b.complement(first[lane]);
      b.emit(UOP_OR, 64, any, any, b.compute(UOP_AND, 64, mask, second[lane]));
    }
    b.emit(UOP_SUBTRACT, 64, R_DISCARD, any, flag == FLAG_ZERO ? Source() : immediate(1), flag);
  }
}

// Any function of the `count` inputs, given as a truth table with the first input as its top bit.
Reg boolean_function(Builder& b, unsigned table, const Reg* inputs, int count) {
  const unsigned half = 1U << count >> 1;
  if (table == 0) return R_ZERO;
  if (table == (1U << (1U << count)) - 1) return b.constant(~0ULL);
  if (count == 1) return table == 2 ? inputs[0] : b.complement(inputs[0]);
  const unsigned if_clear = table & ((1U << half) - 1), if_set = table >> half;
  const Reg base = boolean_function(b, if_clear, inputs + 1, count - 1);
  if (if_clear == if_set) return base;
  const Reg change = boolean_function(b, if_clear ^ if_set, inputs + 1, count - 1);
  return b.compute(UOP_XOR, 64, base, b.compute(UOP_AND, 64, inputs[0], change));
}

void ternary_logic(Builder& b) {
  const Lanes first = read_lanes(b, 0), second = read_lanes(b, 1), third = read_lanes(b, 2);
  write_each_lane(b, [&](int lane, Reg result) {
    const Reg inputs[] = {first[lane], second[lane], third[lane]};
    b.move(result, boolean_function(b, b.selector(), inputs, 3));
  });
}

}  // namespace

void add_packed_rules(Rules& rules) {
  rules.add("pand pandd pandq andps andpd", lanewise(scalar(UOP_AND)));
  rules.add("por pord porq orps orpd", lanewise(scalar(UOP_OR)));
  rules.add("pxor pxord pxorq xorps xorpd", lanewise(scalar(UOP_XOR), 64, true));
  rules.add("pandn pandnd pandnq andnps andnpd", lanewise(and_not, 64, true));
  rules.add("pternlogd pternlogq", ternary_logic);
  rules.add("ptest", test_vectors);
  for (const auto& [size, bits] : kSizeSuffixes) {
    rules.add("padd" + size, lanewise(packed(PACKED_ADD, bits)));
    rules.add("psub" + size, lanewise(packed(PACKED_SUBTRACT, bits), bits, true));
    rules.add("pmull" + size, lanewise(multiply_elements(bits)));
    rules.add("pminu" + size, lanewise(packed(PACKED_MIN_UNSIGNED, bits)));
    rules.add("pmaxu" + size, lanewise(packed(PACKED_MAX_UNSIGNED, bits)));
    rules.add("pmins" + size, lanewise(packed(PACKED_MIN_SIGNED, bits)));
    rules.add("pmaxs" + size, lanewise(packed(PACKED_MAX_SIGNED, bits)));
    rules.add("pcmpeq" + size, lanewise(packed(PACKED_EQUAL, bits), bits, true));
    rules.add("pcmpgt" + size, lanewise(swapped(packed(PACKED_LESS, bits)), bits, true));
    rules.add("pcmp" + size, compare_by_selector(PACKED_LESS, bits));
    rules.add("pcmpu" + size, compare_by_selector(PACKED_BELOW, bits));
    rules.add("ptestnm" + size, lanewise(no_common_bits(bits), bits));
    rules.add("ptestm" + size, lanewise(negated(no_common_bits(bits)), bits));
    rules.add("psll" + size, shift(PACKED_SHIFT_LEFT, bits));
    rules.add("psrl" + size, shift(PACKED_SHIFT_RIGHT, bits));
    rules.add("psra" + size, shift(PACKED_SHIFT_SIGNED, bits));
    rules.add("pmov" + size + "2m", move_signs(bits));
  }
  rules.add("pmuludq", lanewise(multiply_low_halves));
  rules.add("pmovmskb", move_signs(8));
  rules.add("movmskps", move_signs(32));
  rules.add("movmskpd", move_signs(64));
}

}  // namespace forerun::lift
