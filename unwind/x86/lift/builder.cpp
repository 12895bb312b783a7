#include "unwind/x86/lift/builder.h"

#include <Zydis/Register.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace forerun::lift {
namespace {

bool is_high_byte(ZydisRegister name) {
  return name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH;
}

int width_of(ZydisRegister name) { return ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, name); }

}  // namespace

Builder::Builder(const DecodedInstruction& instruction, const CodeSegment& segment,
                 std::vector<uop>& out)
    : instruction_(instruction), segment_(segment), out_(out), first_(out.size()) {
  size_t count = 0;
  for (int index = 0; index < instruction.operand_count; ++index) {
    if (instruction.operands[index].encoding == ZYDIS_OPERAND_ENCODING_MASK) continue;
    operands_[count++] = &instruction.operands[index];
    if (index < instruction.operand_count_visible) ++visible_operands_;
  }
}

bool Builder::same_register(int first, int second) const {
  return operand(first).type == ZYDIS_OPERAND_TYPE_REGISTER &&
         operand(second).type == ZYDIS_OPERAND_TYPE_REGISTER &&
         operand(first).reg.value == operand(second).reg.value;
}

Reg Builder::emit(uop_code code, int bits, Reg dst, Reg a, Source b, int aux) {
  if (bits < 1 || bits > 64) give_up();
  out_.push_back({.code = static_cast<u8>(code),
                  .dst = static_cast<u8>(dst),
                  .a = static_cast<u8>(a),
                  .b = static_cast<u8>(b.reg),
                  .scale = static_cast<u8>(b.scale),
                  .unused_bits = static_cast<u8>(64 - bits),
                  .aux = static_cast<u8>(aux),
                  .starts_instruction = position() == 0,
                  .imm = b.imm,
                  .offset = static_cast<u32>(segment_.offset_of(instruction_.address).value)});
  return dst;
}

Reg Builder::constant(uint64_t value) {
  if (value == 0) return R_ZERO;
  const auto low = static_cast<int32_t>(value);
  const uint64_t rest = value - static_cast<uint64_t>(static_cast<int64_t>(low));
  const Reg result = temporary();
  if (rest == 0) return move(result, immediate(low));
  move(result, immediate(static_cast<int32_t>(rest >> 32)));
  return move(result, {result, 32, low});
}

Reg Builder::temporary(int count) {
  if (next_temporary_ + count > R_UNKNOWN) {
    give_up();
    return R_TEMPORARY;
  }
  return std::exchange(next_temporary_, next_temporary_ + count);
}

int Builder::go_to(int condition, int target) {
  emit(UOP_GOTO, 64, R_DISCARD, R_ZERO, immediate(target), condition);
  return position() - 1;
}

void Builder::branch(int condition) {
  const ElfAddress target =
      instruction_.address + instruction_.length + instruction_.raw.imm[0].value.u;
  if (segment_.span().contains(target)) {
    emit(UOP_JUMP, 64, R_DISCARD, R_ZERO,
         immediate(static_cast<int32_t>(segment_.offset_of(target).value)), condition);
    return;
  }
  // Another segment is mapped on its own, with its own bias.
  const int skip = go_to(condition ^ CONDITION_NOT);
  const MemoryAddress address = address_in_binary(target);
  emit(UOP_JUMP_INDIRECT, 64, R_DISCARD, address.base, address.offset);
  land_here(skip);
}

MemoryAddress Builder::address_of_next_instruction() {
  return address_in_binary(instruction_.address + instruction_.length);
}

MemoryAddress Builder::address_in_binary(ElfAddress target) {
  const auto offset = static_cast<int64_t>(segment_.offset_of(target).value);
  return {R_LOAD_BIAS, std::in_range<int32_t>(offset) ? immediate(static_cast<int32_t>(offset))
                                                      : constant(offset)};
}

MemoryAddress Builder::address(const ZydisDecodedOperand& memory) {
  const auto& parts = memory.mem;
  const int64_t displacement = parts.disp.value;
  MemoryAddress address;
  if (parts.base == ZYDIS_REGISTER_RIP || parts.base == ZYDIS_REGISTER_EIP) {
    address = address_in_binary(instruction_.address + instruction_.length + displacement);
  } else if (!std::in_range<int32_t>(displacement)) {
    address.base = constant(displacement);
  } else {
    if (parts.base != ZYDIS_REGISTER_NONE) address.base = whole_register(parts.base);
    if (parts.index != ZYDIS_REGISTER_NONE)
      address.offset = {whole_register(parts.index), std::countr_zero(parts.scale)};
    address.offset.imm = static_cast<int32_t>(displacement);
  }
  if (instruction_.address_width == 32)
    address = {compute(UOP_SUM, 32, address.base, address.offset)};
  if (parts.type == ZYDIS_MEMOP_TYPE_AGEN) return address;
  if (parts.segment == ZYDIS_REGISTER_GS) return {R_UNKNOWN};
  if (parts.segment != ZYDIS_REGISTER_FS) return address;
  return {address.base == R_ZERO ? R_FS_BASE : compute(UOP_SUM, 64, address.base, R_FS_BASE),
          address.offset};
}

MemoryAddress Builder::advance(MemoryAddress address, int bytes) {
  if (address.offset.imm > INT32_MAX - bytes) return {sum(address), immediate(bytes)};
  address.offset.imm += bytes;
  return address;
}

Reg Builder::whole_register(ZydisRegister name) {
  if (ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_MASK)
    return R_MASK + (name - ZYDIS_REGISTER_K0);
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
  if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15)
    return R_AX + (whole - ZYDIS_REGISTER_RAX);
  give_up();
  return R_UNKNOWN;
}

Reg Builder::read_register(ZydisRegister name) {
  const Reg whole = whole_register(name);
  return is_high_byte(name) ? deposit(temporary(), R_ZERO, 0, whole, 8, 8) : whole;
}

void Builder::write_register(ZydisRegister name, Reg source) {
  const Reg whole = whole_register(name);
  if (width_of(name) < 32) {
    deposit(whole, whole, is_high_byte(name) ? 8 : 0, source, 0, width_of(name));
  } else if (source != whole || position() == 0 || out_.back().dst != whole) {
    move(whole, source, width_of(name));
  }
}

Reg Builder::read(int index) {
  if (is_memory(index)) return load(temporary(), address(index), bits(index));
  if (is_immediate(index)) return constant(operand(index).imm.value.u);
  if (operand(index).type != ZYDIS_OPERAND_TYPE_REGISTER) give_up();
  return gave_up_ ? R_UNKNOWN : read_register(operand(index).reg.value);
}

Source Builder::read_source(int index) {
  if (is_immediate(index) && (bits() <= 32 || std::in_range<int32_t>(operand(index).imm.value.s))) {
    return immediate(static_cast<int32_t>(operand(index).imm.value.s));
  }
  return read(index);
}

void Builder::write(int index, Reg source) {
  if (is_memory(index)) {
    store(address(index), source, bits(index));
  } else {
    write_register(operand(index).reg.value, source);
  }
}

Reg Builder::result_register(int index) {
  const bool is_wide_register = !is_memory(index) && width_of(operand(index).reg.value) >= 32;
  return is_wide_register ? whole_register(operand(index).reg.value) : temporary();
}

}  // namespace forerun::lift
