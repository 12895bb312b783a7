// SSE and AVX floating point, scalar and packed.

#include <algorithm>

#include "unwind/x86/lift/lanes.h"
#include "unwind/x86/lift/rules.h"

namespace forerun::lift {
namespace {

struct Format {
  std::string suffix;
  int bits;
  bool is_scalar;
};
const Format kFormats[] = {
    {"ss", 32, true}, {"sd", 64, true}, {"ps", 32, false}, {"pd", 64, false}};

using ElementOp = std::function<void(int index, Reg result)>;

bool overrides_rounding(const Builder& b) {
  return b.instruction().avx.rounding.mode != ZYDIS_ROUNDING_MODE_INVALID;
}

// Computes the first `count` elements of operand 0. The others come from `rest`.
void write_elements(Builder& b, int bits, int count, Lanes rest, const ElementOp& compute) {
  const bool is_partial = count * bits < lane_count(b) * 64;
  if (overrides_rounding(b) || !is_vector_register(b.operand(0)) ||
      (is_partial && write_mask(b) != R_ZERO)) {
    return b.give_up();
  }
  // With one element there is no later one whose source could be overwritten.
  const Lanes target = count == 1 ? result_lanes(b) : Lanes();
  for (int index = 0; index < count; ++index) {
    const int lane = index * bits / 64, position = index * bits % 64;
    const Reg result = count == 1 ? target[0] : position == 0 ? b.temporary() : rest[lane];
    const Builder::Scratch scratch(b);
    const Reg element = bits == 64 ? result : b.temporary();
    compute(index, element);
    if (bits != 64) b.deposit(result, rest[lane], position, element, 0, bits);
    rest[lane] = result;
  }
  write_lanes(b, rest);
}

int element_count(const Builder& b, const Format& format) {
  return format.is_scalar ? 1 : lane_count(b) * 64 / format.bits;
}

void binary(Builder& b, const Format& format, float_op op, int32_t imm = 0) {
  const std::array<Lanes, 2> sources = read_sources(b);
  write_elements(b, format.bits, element_count(b, format), sources[0], [&](int index, Reg result) {
    const Reg first = extract(b, sources[0], format.bits, index);
    b.emit(UOP_FLOAT, format.bits, result, first,
           {extract(b, sources[1], format.bits, index), 0, imm}, op);
  });
}

using Conversion = std::function<void(Builder& b, Reg result, Reg source)>;

Rule unary(bool is_scalar, int from_bits, int to_bits, const Conversion& convert) {
  return [=](Builder& b) {
    const int source_index = is_scalar ? first_source(b) + 1 : 1;
    const Lanes source = read_lanes(b, source_index);
    const int vector_bits = is_avx(b) ? b.instruction().avx.vector_length : 128;
    write_elements(
        b, to_bits, is_scalar ? 1 : vector_bits / std::max(from_bits, to_bits),
        is_scalar ? read_lanes(b, first_source(b)) : Lanes(),
        [&](int index, Reg result) { convert(b, result, extract(b, source, from_bits, index)); });
  };
}

Conversion simple(float_op op, int bits) {
  return
      [=](Builder& b, Reg result, Reg source) { b.emit(UOP_FLOAT, bits, result, source, {}, op); };
}

Conversion round_by_selector(int bits) {
  return [bits](Builder& b, Reg result, Reg source) {
    const int rounding = b.selector() & 4 ? int{ROUND_BY_MODE} : static_cast<int>(b.selector() & 3);
    b.emit(UOP_FLOAT, bits, result, source, immediate(rounding), FLOAT_ROUND);
  };
}

void from_integer(Builder& b, Reg result, int float_bits, Reg source, int integer_bits) {
  if (integer_bits < 64) source = b.compute(UOP_SIGN_EXTEND, 64, source, {}, 64 - integer_bits);
  b.emit(UOP_FLOAT, float_bits, result, source, {}, FLOAT_FROM_INTEGER);
}

void to_integer(Builder& b, Reg result, int integer_bits, Reg source, int float_bits,
                float_rounding rounding) {
  if (overrides_rounding(b)) b.give_up();
  b.emit(UOP_FLOAT, float_bits, result, source, {R_ZERO, 64 - integer_bits, rounding},
         FLOAT_TO_INTEGER);
}

// The relations for which each of cmpsd's predicates holds. Bit 4 only concerns exceptions.
int relations_of(unsigned predicate) {
  constexpr int kBase[] = {RELATION_EQUAL, RELATION_LESS, RELATION_LESS | RELATION_EQUAL,
                           RELATION_UNORDERED};
  return kBase[predicate % 4] ^ (predicate & 4 ? 15 : 0) ^ (predicate & 8 ? RELATION_UNORDERED : 0);
}

// `order` names the operands that are the two factors and the addend, such as "132".
Rule fused_multiply_add(const Format& format, const std::string& order, bool negates_product,
                        bool subtracts) {
  return [=](Builder& b) {
    const Lanes operands[] = {read_lanes(b, 0), read_lanes(b, 1), read_lanes(b, 2)};
    const int bits = format.bits;
    write_elements(b, bits, element_count(b, format), operands[0], [&](int index, Reg result) {
      const auto term = [&](int which, bool negates) {
        const Reg value = extract(b, operands[order[which] - '1'], bits, index);
        return negates ? b.compute(UOP_XOR, bits, value, b.constant(1ULL << (bits - 1))) : value;
      };
      const Reg first = term(0, negates_product), second = term(1, false),
                addend = term(2, subtracts);
      b.emit(UOP_FLOAT, bits, result, first, {second, 0, addend}, FLOAT_MULTIPLY_ADD);
    });
  };
}

void add_arithmetic(Rules& rules, const Format& format) {
  const std::pair<const char*, float_op> operations[] = {
      {"add", FLOAT_ADD},    {"sub", FLOAT_SUBTRACT}, {"mul", FLOAT_MULTIPLY},
      {"div", FLOAT_DIVIDE}, {"min", FLOAT_MIN},      {"max", FLOAT_MAX}};
  for (const auto& operation : operations) {
    rules.add(operation.first + format.suffix,
              [format, op = operation.second](Builder& b) { binary(b, format, op); });
  }
  const int bits = format.bits;
  rules.add("cmp" + format.suffix, [format](Builder& b) {
    binary(b, format, FLOAT_TEST, relations_of(b.selector() % (is_avx(b) ? 32 : 8)));
  });
  rules.add("sqrt" + format.suffix,
            unary(format.is_scalar, bits, bits, simple(FLOAT_SQUARE_ROOT, bits)));
  rules.add("round" + format.suffix, unary(format.is_scalar, bits, bits, round_by_selector(bits)));
  for (const std::string order : {"132", "213", "231"}) {
    rules.add("fmadd" + order + format.suffix, fused_multiply_add(format, order, false, false));
    rules.add("fmsub" + order + format.suffix, fused_multiply_add(format, order, false, true));
    rules.add("fnmadd" + order + format.suffix, fused_multiply_add(format, order, true, false));
    rules.add("fnmsub" + order + format.suffix, fused_multiply_add(format, order, true, true));
  }
}

void add_scalar_conversions(Rules& rules, const std::string& suffix, int bits) {
  rules.add("comi" + suffix + " ucomi" + suffix, [bits](Builder& b) {
    const Reg first = read_lanes(b, 0)[0];
    b.emit(UOP_FLOAT, bits, R_DISCARD, first, read_lanes(b, 1)[0], FLOAT_COMPARE);
  });
  rules.add("cvtsi2" + suffix, unary(true, 64, bits, [bits](Builder& b, Reg result, Reg source) {
              from_integer(b, result, bits, source, b.bits(first_source(b) + 1));
            }));
  for (const float_rounding rounding : {ROUND_BY_MODE, ROUND_TOWARD_ZERO}) {
    rules.add((rounding == ROUND_BY_MODE ? "cvt" : "cvtt") + suffix + "2si", [=](Builder& b) {
      to_integer(b, b.read(0), b.bits(), read_lanes(b, 1)[0], bits, rounding);
    });
  }
}

void add_packed_conversions(Rules& rules, const std::string& suffix, int bits) {
  rules.add("cvtdq2" + suffix, unary(false, 32, bits, [bits](Builder& b, Reg result, Reg source) {
              from_integer(b, result, bits, source, 32);
            }));
  rules.add("cvtt" + suffix + "2dq",
            unary(false, bits, 32, [bits](Builder& b, Reg result, Reg source) {
              to_integer(b, result, 32, source, bits, ROUND_TOWARD_ZERO);
            }));
}

}  // namespace

void add_float_rules(Rules& rules) {
  for (const Format& format : kFormats) {
    add_arithmetic(rules, format);
    (format.is_scalar ? add_scalar_conversions : add_packed_conversions)(rules, format.suffix,
                                                                         format.bits);
    const std::string other = format.suffix.substr(0, 1) + (format.bits == 32 ? "d" : "s");
    rules.add(
        "cvt" + format.suffix + "2" + other,
        unary(format.is_scalar, format.bits, 96 - format.bits, simple(FLOAT_RESIZE, format.bits)));
  }
}

}  // namespace forerun::lift
