// AVX-512's mask registers.

#include "unwind/x86/lift/rules.h"

namespace forerun::lift {
namespace {

Rule move_mask(int bits) {
  return [bits](Builder& b) {
    if (b.is_memory(0)) return b.write(0, b.read(1));
    b.move(b.read(0), b.read(1), bits);
  };
}

enum class Invert { kNothing, kFirst };

Rule logic(uop_code code, Invert invert, int bits) {
  return [=](Builder& b) {
    const bool cancels = code == UOP_XOR && b.same_register(1, 2);
    const Reg first = cancels ? R_ZERO : b.read(1);
    b.emit(code, bits, b.read(0), invert == Invert::kFirst ? b.complement(first) : first,
           cancels ? R_ZERO : b.read(2));
  };
}

// The zero flag says that the combination is empty. The carry flag says so of its counterpart:
// the bits in neither mask for kortest, those only in the second for ktest.
Rule test(uop_code code, int bits) {
  return [=](Builder& b) {
    const Reg first = b.read(0), second = b.read(1);
    b.set_flags(FLAGS_ALL, R_ZERO);
    const Reg combined = b.compute(code, bits, first, second, FLAG_ZERO);
    const Reg rest =
        code == UOP_OR ? b.complement(combined) : b.compute(UOP_XOR, bits, combined, second);
    b.emit(UOP_SUBTRACT, bits, R_DISCARD, rest, immediate(1), FLAG_CARRY);
  };
}

Rule concatenate(int half) {
  return [half](Builder& b) {
    b.deposit(b.read(0), b.move(b.temporary(), b.read(2), half), half, b.read(1), 0, half);
  };
}

}  // namespace

void add_mask_rules(Rules& rules) {
  for (const SizeSuffix& size : kSizeSuffixes) {
    const int bits = size.bits;
    rules.add("kmov" + size.letter, move_mask(bits));
    rules.add("kand" + size.letter, logic(UOP_AND, Invert::kNothing, bits));
    rules.add("kandn" + size.letter, logic(UOP_AND, Invert::kFirst, bits));
    rules.add("kor" + size.letter, logic(UOP_OR, Invert::kNothing, bits));
    rules.add("kxor" + size.letter, logic(UOP_XOR, Invert::kNothing, bits));
    rules.add("kxnor" + size.letter, logic(UOP_XOR, Invert::kFirst, bits));
    rules.add("knot" + size.letter,
              [bits](Builder& b) { b.emit(UOP_XOR, bits, b.read(0), b.read(1), immediate(-1)); });
    rules.add("kortest" + size.letter, test(UOP_OR, bits));
    rules.add("ktest" + size.letter, test(UOP_AND, bits));
  }
  rules.add("kunpckbw", concatenate(8));
  rules.add("kunpckwd", concatenate(16));
  rules.add("kunpckdq", concatenate(32));
}

}  // namespace forerun::lift
