// Addition, logic, shifts, multiplication and division on general-purpose registers.

#include "unwind/x86/lift/rules.h"

namespace forerun::lift {
namespace {

Rule binary(uop_code code) {
  return [code](Builder& b) {
    // x - x and x ^ x do not depend on x, which may be unknown.
    const bool cancels = b.same_register(0, 1) &&
                         (code == UOP_XOR || code == UOP_SUBTRACT || code == UOP_SUBTRACT_BORROW);
    const Reg first = cancels ? R_ZERO : b.read(0);
    b.compute_result(code, first, cancels ? R_ZERO : b.read_source(1), FLAGS_ALL);
  };
}

Rule comparison(uop_code code) {
  return [code](Builder& b) {
    const Reg first = b.read(0);
    b.emit(code, b.bits(), R_DISCARD, first, b.read_source(1), FLAGS_ALL);
  };
}

Rule in_place(uop_code code, int32_t operand, int flags) {
  return [=](Builder& b) { b.compute_result(code, b.read(0), immediate(operand), flags); };
}

Rule shift(uop_code code, int flags) {
  return [=](Builder& b) {
    const Reg value = b.read(0);
    b.compute_result(code, value, b.read_source(1), flags);
  };
}

Rule flagless_shift(uop_code code) {
  return [code](Builder& b) {
    const Reg value = b.read(1);
    b.compute_result(code, value, b.read_source(2));
  };
}

Rule funnel_shift(uop_code code) {
  return [code](Builder& b) {
    const Reg value = b.read(0);
    const Reg fill = b.read(1);
    b.compute_result(code, value, b.read_source(2), fill);
  };
}

// The two halves of a double-width operand: ah:al, or dx:ax at any other size.
void write_halves(Builder& b, Reg high, Reg low) {
  const int bits = b.bits();
  if (bits >= 32) {
    b.move(R_AX, low);
    b.move(R_DX, high);
    return;
  }
  b.deposit(R_AX, R_AX, 0, low, 0, bits);
  b.write_register(bits == 8 ? ZYDIS_REGISTER_AH : ZYDIS_REGISTER_DX, high);
}

void multiply_wide(Builder& b, uop_code high_half) {
  const Reg factor = b.read(0);
  const Reg high = b.compute(high_half, b.bits(), R_AX, factor, FLAGS_ALL);
  write_halves(b, high, b.compute(UOP_MULTIPLY, b.bits(), R_AX, factor));
}

void multiply_signed(Builder& b) {
  const int count = b.visible_operands();
  if (count == 1) return multiply_wide(b, UOP_MULTIPLY_HIGH_SIGNED);
  const Reg first = b.read(count - 2);
  const Source second = b.read_source(count - 1);
  b.emit(UOP_MULTIPLY_HIGH_SIGNED, b.bits(), R_DISCARD, first, second, FLAGS_ALL);
  b.compute_result(UOP_MULTIPLY, first, second);
}

void multiply_without_flags(Builder& b) {
  const Reg factor = b.read(2);
  const Reg high = b.compute(UOP_MULTIPLY_HIGH, b.bits(), R_DX, factor);
  b.write(1, b.compute(UOP_MULTIPLY, b.bits(), R_DX, factor));
  b.write(0, high);
}

Rule division(uop_code code) {
  return [code](Builder& b) {
    const Reg divisor = b.read(0);
    const Reg upper = b.bits() == 8 ? b.read_register(ZYDIS_REGISTER_AH) : R_DX;
    const Reg quotient = b.emit(code, b.bits(), b.temporary(2), R_AX, divisor, upper);
    write_halves(b, quotient + 1, quotient);
  };
}

}  // namespace

void add_arithmetic_rules(Rules& rules) {
  rules.add("add", binary(UOP_ADD));
  rules.add("sub", binary(UOP_SUBTRACT));
  rules.add("adc", binary(UOP_ADD_CARRY));
  rules.add("sbb", binary(UOP_SUBTRACT_BORROW));
  rules.add("and", binary(UOP_AND));
  rules.add("or", binary(UOP_OR));
  rules.add("xor", binary(UOP_XOR));
  rules.add("cmp", comparison(UOP_SUBTRACT));
  rules.add("test", comparison(UOP_AND));
  rules.add("inc", in_place(UOP_ADD, 1, FLAGS_ALL & ~FLAG_CARRY));
  rules.add("dec", in_place(UOP_SUBTRACT, 1, FLAGS_ALL & ~FLAG_CARRY));
  rules.add("not", in_place(UOP_XOR, -1, 0));
  rules.add("neg",
            [](Builder& b) { b.compute_result(UOP_SUBTRACT, R_ZERO, b.read(0), FLAGS_ALL); });

  rules.add("shl", shift(UOP_SHIFT_LEFT, FLAGS_ALL));
  rules.add("shr", shift(UOP_SHIFT_RIGHT, FLAGS_ALL));
  rules.add("sar", shift(UOP_SHIFT_SIGNED, FLAGS_ALL));
  rules.add("rol", shift(UOP_ROTATE_LEFT, FLAG_CARRY | FLAG_OVERFLOW));
  rules.add("ror", shift(UOP_ROTATE_RIGHT, FLAG_CARRY | FLAG_OVERFLOW));
  rules.add("shlx", flagless_shift(UOP_SHIFT_LEFT));
  rules.add("shrx", flagless_shift(UOP_SHIFT_RIGHT));
  rules.add("sarx", flagless_shift(UOP_SHIFT_SIGNED));
  rules.add("rorx", flagless_shift(UOP_ROTATE_RIGHT));
  rules.add("shld", funnel_shift(UOP_FUNNEL_LEFT));
  rules.add("shrd", funnel_shift(UOP_FUNNEL_RIGHT));

  rules.add("mul", [](Builder& b) { multiply_wide(b, UOP_MULTIPLY_HIGH); });
  rules.add("imul", multiply_signed);
  rules.add("mulx", multiply_without_flags);
  rules.add("div", division(UOP_DIVIDE));
  rules.add("idiv", division(UOP_DIVIDE_SIGNED));

  rules.add("clc", [](Builder& b) { b.set_flags(FLAG_CARRY, R_ZERO); });
  rules.add("stc", [](Builder& b) { b.set_flags(FLAG_CARRY, immediate(1)); });
  rules.add("cmc", [](Builder& b) {
    b.set_flags(FLAG_CARRY,
                b.compute(UOP_SELECT, 64, R_ZERO, immediate(1), FLAG_CARRY | CONDITION_NOT));
  });
}

}  // namespace forerun::lift
