// Branches, and the other instructions that test a condition.

#include "unwind/x86/lift/control.h"

#include "bpf/records.h"
#include "unwind/x86/lift/rules.h"

namespace forerun::lift {
namespace {

// The opcode's low four bits name the condition; odd ones are negated.
int condition_of(const Builder& b) {
  constexpr int kConditions[] = {
      FLAG_OVERFLOW, FLAG_CARRY,  FLAG_ZERO,      FLAG_CARRY | FLAG_ZERO,
      FLAG_SIGN,     FLAG_PARITY, CONDITION_LESS, CONDITION_LESS | FLAG_ZERO};
  const int code = b.instruction().opcode & 15;
  return kConditions[code / 2] | (code % 2 != 0 ? CONDITION_NOT : 0);
}

bool is_near(Builder& b) {
  if (b.instruction().meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
      b.instruction().operand_width != 64)
    b.give_up();
  return !b.gave_up();
}

void jump_to(Builder& b, Reg target) { b.emit(UOP_JUMP_INDIRECT, 64, R_DISCARD, target); }

void push_return_address(Builder& b) {
  b.store({R_SP, immediate(-8)}, b.sum(b.address_of_next_instruction()), 64, -8);
}

Reg pop_return_address(Builder& b) { return b.load(b.temporary(), {R_SP}, 64, 8); }

void jump(Builder& b) {
  if (!is_near(b)) return;
  if (b.is_immediate(0)) return b.branch(CONDITION_ALWAYS);
  jump_to(b, b.read(0));
}

void call(Builder& b) {
  if (!is_near(b)) return;
  Reg target = b.is_immediate(0) ? R_ZERO : b.read(0);
  if (target == R_SP) target = b.move(b.temporary(), R_SP);
  push_return_address(b);
  if (b.is_immediate(0)) return b.branch(CONDITION_ALWAYS);
  jump_to(b, target);
}

void return_to_caller(Builder& b) {
  if (!is_near(b)) return;
  const Reg target = pop_return_address(b);
  if (b.visible_operands() == 1) b.emit(UOP_SUM, 64, R_SP, R_SP, b.read(0));
  jump_to(b, target);
}

void jump_if_count_is_zero(Builder& b) {
  b.set_flags(FLAG_SCRATCH, R_CX, b.instruction().address_width);
  b.branch(FLAG_SCRATCH | CONDITION_NOT);
}

}  // namespace

void lift_thunk_branch(Builder& b, const ThunkBranch& branch) {
  if (branch.flow == ControlFlow::kCall) push_return_address(b);
  jump_to(b, branch.flow == ControlFlow::kReturn ? pop_return_address(b) : branch.target_register);
}

void add_control_rules(Rules& rules) {
  for (const std::string condition : {"o", "no", "b", "nb", "z", "nz", "be", "nbe", "s", "ns", "p",
                                      "np", "l", "nl", "le", "nle"}) {
    rules.add("j" + condition, [](Builder& b) { b.branch(condition_of(b)); });
    rules.add("set" + condition, [](Builder& b) {
      b.compute_result(UOP_SELECT, R_ZERO, immediate(1), condition_of(b));
    });
    rules.add("cmov" + condition, [](Builder& b) {
      b.compute_result(UOP_SELECT, b.read(0), b.read(1), condition_of(b));
    });
  }
  rules.add("jmp", jump);
  rules.add("call", call);
  rules.add("ret", return_to_caller);
  rules.add("jrcxz jecxz", jump_if_count_is_zero);
  // Every throw asks this. Without a shadow stack, it leaves its operand alone.
  rules.add("rdsspd rdsspq", [](Builder& b) {
    const Reg operand = b.whole_register(b.operand(0).reg.value);
    b.emit(UOP_XOR, 64, operand, operand, R_SHADOW_STACK);
  });
  rules.add("syscall sysenter int", [](Builder& b) { b.stop(TRACE_SYSTEM_CALL); });
  rules.add("ud0 ud1 ud2 int3 hlt", [](Builder& b) { b.stop(TRACE_FAULT); });
}

}  // namespace forerun::lift
