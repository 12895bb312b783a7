// Bit tests, bit counts and the BMI extensions.

#include <bit>
#include <optional>

#include "unwind/x86/lift/rules.h"

namespace forerun::lift {
namespace {

void forget_flags(Builder& b, int flags) { b.set_flags(flags, R_UNKNOWN); }

// Sets the zero and sign flags from `value`, and clears carry and overflow.
void test(Builder& b, Reg value) { b.emit(UOP_AND, b.bits(), R_DISCARD, value, value, FLAGS_ALL); }

Reg is_zero(Builder& b, Reg value) {
  b.set_flags(FLAG_SCRATCH, value, b.bits());
  return b.compute(UOP_SELECT, 64, R_ZERO, immediate(1), FLAG_SCRATCH | CONDITION_NOT);
}

// `change` combines the operand with the bit; UOP_AND stands for clearing it.
Rule bit_test(std::optional<uop_code> change) {
  return [change](Builder& b) {
    const int bits = b.bits();
    const Reg number = b.read(1);
    MemoryAddress address;
    if (b.is_memory(0)) address = b.address(0);
    if (b.is_memory(0) && !b.is_immediate(1)) {
      // A bit number in a register may reach outside the operand.
      const Reg wide = b.compute(UOP_SIGN_EXTEND, 64, number, {}, 64 - bits);
      const int log_bits = std::countr_zero(static_cast<unsigned>(bits));
      address = {b.sum(address),
                 {b.compute(UOP_SHIFT_SIGNED, 64, wide, immediate(log_bits)), log_bits - 3}};
    }
    const Reg value = b.is_memory(0) ? b.load(b.temporary(), address, bits) : b.read(0);
    const Reg position = b.compute(UOP_AND, 64, number, immediate(bits - 1));
    const Reg bit = b.compute(UOP_SHIFT_LEFT, 64, b.constant(1), position);
    b.set_flags(FLAG_CARRY, b.compute(UOP_AND, 64, value, bit));
    forget_flags(b, FLAG_PARITY | FLAG_SIGN | FLAG_OVERFLOW);
    if (!change) return;
    const Reg changed =
        b.compute(*change, bits, value, change == UOP_AND ? b.complement(bit) : bit);
    if (b.is_memory(0)) return b.store(address, changed, bits);
    b.write(0, changed);
  };
}

Rule count_zeros(uop_code code) {
  return [code](Builder& b) {
    const Reg source = b.read(1);
    const Reg count = b.compute(code, b.bits(), source);
    test(b, count);
    b.set_flags(FLAG_CARRY, is_zero(b, source));
    forget_flags(b, FLAG_PARITY | FLAG_SIGN | FLAG_OVERFLOW);
    b.write(0, count);
  };
}

// Compilers rely on a zero source leaving the destination alone.
Rule bit_scan(uop_code code) {
  return [code](Builder& b) {
    const Reg source = b.read(1);
    const Reg position = b.compute(code, b.bits(), source);
    if (code == UOP_COUNT_LEADING_ZEROS)
      b.emit(UOP_XOR, 64, position, position, immediate(b.bits() - 1));
    test(b, source);
    forget_flags(b, FLAGS_ALL & ~FLAG_ZERO);
    const Reg whole = b.read(0);
    if (b.bits() == 16) b.deposit(position, whole, 0, position, 0, 16);
    b.emit(UOP_SELECT, 64, whole, position, whole, FLAG_ZERO);
  };
}

void count_ones(Builder& b) {
  const Reg count = b.compute(UOP_COUNT_ONES, b.bits(), b.read(1));
  test(b, count);
  b.set_flags(FLAG_PARITY, R_ZERO);
  b.write(0, count);
}

// blsr and blsmsk combine x with x - 1; blsi with -x.
Rule lowest_set_bit(uop_code combine, bool negates) {
  return [=](Builder& b) {
    const Reg source = b.read(1);
    const Reg other = negates ? b.compute(UOP_SUBTRACT, b.bits(), R_ZERO, source, FLAG_CARRY)
                              : b.compute(UOP_SUBTRACT, b.bits(), source, immediate(1), FLAG_CARRY);
    b.compute_result(combine, source, other, FLAGS_ALL & ~FLAG_CARRY);
    forget_flags(b, FLAG_PARITY);
  };
}

// Ones below bit `count`, a byte. Sets FLAG_SCRATCH if that is the whole operand.
Reg low_mask(Builder& b, Reg count) {
  b.set_flags(FLAG_SCRATCH, b.compute(UOP_AND, 8, count, immediate(-b.bits())));
  const Reg mask = b.complement(b.compute(UOP_SHIFT_LEFT, 64, b.constant(~0ULL), count));
  return b.compute(UOP_SELECT, 64, mask, immediate(-1), FLAG_SCRATCH);
}

void zero_high_bits(Builder& b) {
  const Reg source = b.read(1);
  b.compute_result(UOP_AND, source, low_mask(b, b.read(2)), FLAGS_ALL);
  b.set_flags(FLAG_CARRY, b.compute(UOP_SELECT, 64, R_ZERO, immediate(1), FLAG_SCRATCH));
  forget_flags(b, FLAG_PARITY);
}

void extract_field(Builder& b) {
  if (b.is_immediate(2)) return b.give_up();
  const Reg control = b.read(2);
  const Reg shifted = b.compute(UOP_SHIFT_RIGHT, b.bits(), b.read(1), control);
  b.set_flags(FLAG_SCRATCH, b.compute(UOP_AND, 8, control, immediate(-b.bits())));
  b.emit(UOP_SELECT, 64, shifted, shifted, R_ZERO, FLAG_SCRATCH);
  b.compute_result(UOP_AND, shifted,
                   low_mask(b, b.compute(UOP_SHIFT_RIGHT, 64, control, immediate(8))), FLAGS_ALL);
  forget_flags(b, FLAG_PARITY | FLAG_SIGN);
}

Rule three_operand(uop_code code) {
  return [code](Builder& b) {
    const Reg first = b.read(1);
    b.compute_result(code, first, b.read(2));
  };
}

}  // namespace

void add_bit_rules(Rules& rules) {
  rules.add("bt", bit_test(std::nullopt));
  rules.add("bts", bit_test(UOP_OR));
  rules.add("btr", bit_test(UOP_AND));
  rules.add("btc", bit_test(UOP_XOR));
  rules.add("tzcnt", count_zeros(UOP_COUNT_TRAILING_ZEROS));
  rules.add("lzcnt", count_zeros(UOP_COUNT_LEADING_ZEROS));
  rules.add("bsf", bit_scan(UOP_COUNT_TRAILING_ZEROS));
  rules.add("bsr", bit_scan(UOP_COUNT_LEADING_ZEROS));
  rules.add("popcnt", count_ones);
  rules.add("blsr", lowest_set_bit(UOP_AND, false));
  rules.add("blsmsk", lowest_set_bit(UOP_XOR, false));
  rules.add("blsi", lowest_set_bit(UOP_AND, true));
  rules.add("bzhi", zero_high_bits);
  rules.add("bextr", extract_field);
  rules.add("pdep", three_operand(UOP_SCATTER_BITS));
  rules.add("pext", three_operand(UOP_GATHER_BITS));
  rules.add("andn", [](Builder& b) {
    const Reg inverted = b.complement(b.read(1));
    b.compute_result(UOP_AND, inverted, b.read(2), FLAGS_ALL);
    forget_flags(b, FLAG_PARITY);
  });
  rules.add("crc32", [](Builder& b) {
    const Reg crc = b.read(0);
    b.emit(UOP_CRC32, b.bits(1), crc, crc, b.read(1));
  });
}

}  // namespace forerun::lift
