// Moves, the stack and atomics. A trace shows one thread alone, so `lock` changes nothing.

#include "unwind/x86/lift/rules.h"

namespace forerun::lift {
namespace {

void move(Builder& b) {
  if (b.is_memory(0)) return b.write(0, b.read(1));
  if (b.is_memory(1)) return b.write(0, b.load(b.result_register(0), b.address(1), b.bits(1)));
  const int bits = b.is_immediate(1) ? b.bits() : b.bits(1);
  const Source source = b.read_source(1);
  b.write(0, b.move(b.result_register(0), source, bits));
}

void sign_extend(Builder& b) { b.compute_result(UOP_SIGN_EXTEND, b.read(1), {}, 64 - b.bits(1)); }

void swap_bytes(Builder& b, int source) {
  if (b.bits() == 16 && source == 0) return b.give_up();  // Undefined.
  b.compute_result(UOP_SWAP_BYTES, b.read(source));
}

void push(Builder& b) {
  if (b.instruction().operand_width != 64) return b.give_up();
  b.store({R_SP, immediate(-8)}, b.read(0), 64, -8);
}

void pop(Builder& b) {
  if (b.instruction().operand_width != 64) return b.give_up();
  b.write(0, b.load(b.result_register(0), {R_SP}, 64, 8));
}

void leave(Builder& b) {
  if (b.instruction().operand_width != 64) return b.give_up();
  b.move(R_SP, R_BP);
  b.load(R_BP, {R_SP}, 64, 8);
}

Reg copy_of(Builder& b, int index) { return b.move(b.temporary(), b.read(index)); }

// Memory is written first, since the register may be part of its address.
void write_both(Builder& b, Reg first, Reg second) {
  if (b.is_memory(0)) b.write(0, first);
  b.write(1, second);
  if (!b.is_memory(0)) b.write(0, first);
}

void exchange_and_add(Builder& b) {
  const Reg old = copy_of(b, 0);
  write_both(b, b.compute(UOP_ADD, b.bits(), old, b.read(1), FLAGS_ALL), old);
}

void compare_and_exchange(Builder& b) {
  const Reg old = copy_of(b, 0);
  b.emit(UOP_SUBTRACT, b.bits(), R_DISCARD, R_AX, old, FLAGS_ALL);
  const int differs = b.go_to(FLAG_ZERO | CONDITION_NOT);
  b.write(0, b.read(1));
  const int done = b.go_to(CONDITION_ALWAYS);
  b.land_here(differs);
  b.write(2, old);
  b.land_here(done);
}

void compare_and_exchange_pair(Builder& b) {
  const int bits = b.bits() / 2;
  const MemoryAddress low_address{b.sum(b.address(0))};
  const MemoryAddress high_address = b.advance(low_address, bits / 8);
  const Reg low = b.load(b.temporary(), low_address, bits);
  const Reg high = b.load(b.temporary(), high_address, bits);
  const Reg low_difference = b.compute(UOP_XOR, bits, low, R_AX);
  b.compute(UOP_OR, bits, low_difference, b.compute(UOP_XOR, bits, high, R_DX), FLAG_ZERO);
  b.store(low_address, b.compute(UOP_SELECT, bits, low, R_BX, FLAG_ZERO), bits);
  b.store(high_address, b.compute(UOP_SELECT, bits, high, R_CX, FLAG_ZERO), bits);
  b.emit(UOP_SELECT, 64, R_AX, low, R_AX, FLAG_ZERO);
  b.emit(UOP_SELECT, 64, R_DX, high, R_DX, FLAG_ZERO);
}

}  // namespace

void add_data_rules(Rules& rules) {
  rules.add("mov movzx movnti", move);
  rules.add("movsx movsxd cbw cwde cdqe", sign_extend);
  rules.add("cwd cdq cqo",
            [](Builder& b) { b.compute_result(UOP_SHIFT_SIGNED, R_AX, immediate(b.bits() - 1)); });
  rules.add("lea", [](Builder& b) {
    const MemoryAddress address = b.address(1);
    b.compute_result(UOP_SUM, address.base, address.offset);
  });
  rules.add("bswap", [](Builder& b) { swap_bytes(b, 0); });
  rules.add("movbe", [](Builder& b) { swap_bytes(b, 1); });
  rules.add("push", push);
  rules.add("pop", pop);
  rules.add("leave", leave);
  rules.add("xchg", [](Builder& b) {
    const Reg first = copy_of(b, 0);
    write_both(b, copy_of(b, 1), first);
  });
  rules.add("xadd", exchange_and_add);
  rules.add("cmpxchg", compare_and_exchange);
  rules.add("cmpxchg8b cmpxchg16b", compare_and_exchange_pair);
  rules.add(
      "nop endbr64 pause lfence mfence sfence cld prefetch prefetchw prefetchnta prefetcht0 "
      "prefetcht1 prefetcht2",
      [](Builder&) {});
}

}  // namespace forerun::lift
