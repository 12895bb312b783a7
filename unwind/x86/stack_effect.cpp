#include "unwind/x86/stack_effect.h"

namespace forerun {
namespace {

using EffectKind = StackEffect::Kind;

struct ModRmOperands {
  uint8_t reg;
  uint8_t base;  // The r/m register. kNoRegister for an address other than base + displacement.
  bool is_memory;
  int32_t constant;  // The displacement, or the immediate after a register operand.
};

ModRmOperands decode_modrm(uint8_t rex, Bytes bytes) {
  ByteReader reader(bytes, "an instruction");
  const auto modrm = reader.fixed<uint8_t>();
  const int mode = modrm >> 6;
  int base = modrm & 7;
  bool has_index = false;
  if (mode != 3 && base == R_SP) {
    const auto sib = reader.fixed<uint8_t>();
    base = sib & 7;
    has_index = ((rex & 2) << 2 | (sib >> 3 & 7)) != R_SP;
  }
  const bool has_plain_base = !has_index && (mode != 0 || base != R_BP);
  int32_t constant = 0;
  if (reader.remaining() == 1) constant = int32_t{reader.fixed<int8_t>()};
  if (reader.remaining() == 4) constant = reader.fixed<int32_t>();
  return {static_cast<uint8_t>((rex & 4) << 1 | (modrm >> 3 & 7)),
          has_plain_base ? static_cast<uint8_t>((rex & 1) << 3 | base) : StackEffect::kNoRegister,
          mode != 3, constant};
}

StackEffect make_allocation(int64_t bytes) {
  return {EffectKind::kAllocate, StackEffect::kNoRegister, static_cast<int32_t>(bytes)};
}

// destination = source + offset
StackEffect classify_assignment(uint8_t destination, uint8_t source, int32_t offset) {
  if (destination == R_SP && source == R_SP) return make_allocation(-int64_t{offset});
  if (destination == R_SP) return {EffectKind::kSetStackPointer, source, offset};
  if (source == R_SP) return {EffectKind::kCopyStackPointer, destination, offset};
  return {};
}

StackEffect classify_64_bit_operation(uint8_t opcode, const ModRmOperands& operands) {
  const auto [reg, base, is_memory, constant] = operands;
  const bool writes_base_rsp = !is_memory && base == R_SP;
  switch (opcode) {
    case 0x81:  // Arithmetic with an immediate; `reg` selects add (0), and (4) or sub (5).
    case 0x83:
      if (writes_base_rsp && reg == 0) return make_allocation(-int64_t{constant});
      if (writes_base_rsp && reg == 5) return make_allocation(constant);
      return {writes_base_rsp && reg == 4 ? EffectKind::kAlign : EffectKind::kNone};
    case 0x89:  // mov %reg, r/m
      if (!is_memory) return classify_assignment(base, reg, 0);
      return base == R_SP ? StackEffect{EffectKind::kStore, reg, constant} : StackEffect{};
    case 0x8b:  // mov r/m, %reg
      if (!is_memory) return classify_assignment(reg, base, 0);
      if (reg == R_SP) return {EffectKind::kSetStackPointer};
      return base == R_SP ? StackEffect{EffectKind::kLoad, reg, constant} : StackEffect{};
    case 0x8d:  // lea
      return classify_assignment(reg, base, constant);
    case 0x01:  // add, and, sub %reg, r/m
    case 0x21:
    case 0x29:
      return {writes_base_rsp ? EffectKind::kSetStackPointer : EffectKind::kNone};
    default:  // add, and, sub r/m, %reg
      return {reg == R_SP ? EffectKind::kSetStackPointer : EffectKind::kNone};
  }
}

}  // namespace

StackEffect decode_stack_effect(Bytes instruction) {
  const uint8_t rex = instruction.size() > 1 && instruction[0] >> 4 == 4 ? instruction[0] : 0;
  const Bytes bytes = instruction.subspan(rex != 0 ? 1 : 0);
  const uint8_t opcode = bytes[0];
  if (opcode >> 4 == 5) {
    return {opcode < 0x58 ? EffectKind::kPush : EffectKind::kPop,
            static_cast<uint8_t>((rex & 1) << 3 | (opcode & 7))};
  }
  if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c) return {EffectKind::kPush};
  if (opcode == 0x9d) return {EffectKind::kPop};
  if (opcode == 0xc9) return {EffectKind::kLeave};
  if (bytes.size() < 2) return {};
  if (opcode == 0xff && (bytes[1] >> 3 & 7) == 6) return {EffectKind::kPush};
  if (opcode == 0x8f && (bytes[1] >> 3 & 7) == 0) return {EffectKind::kPop};
  constexpr std::string_view kOpcodesWithModRm = "\x01\x03\x21\x23\x29\x2b\x81\x83\x89\x8b\x8d";
  if ((rex & 8) == 0 || !kOpcodesWithModRm.contains(static_cast<char>(opcode))) return {};
  return classify_64_bit_operation(opcode, decode_modrm(rex, bytes.subspan(1)));
}

}  // namespace forerun
