#include "unwind/x86/mxcsr_writes.h"

#include <Zydis/Decoder.h>

#include <cstring>

namespace forerun {
namespace {

// ldmxcsr and vldmxcsr are this opcode with a memory operand and 2 in ModRM's register field.
constexpr uint8_t kLoadMxcsrOpcode = 0xae;
constexpr uint64_t kFlushToZeroBits = 0x8040;

bool may_be_load_mxcsr(const uint8_t* opcode) {
  // The byte before it is the escape byte or the end of a VEX prefix.
  return (opcode[-1] == 0x0f || (opcode[-1] & 0x7f) == 0x78) && (opcode[1] & 0x38) == 0x10 &&
         opcode[1] < 0xc0;
}

bool changes_only_flush_to_zero(const ZydisDecodedInstruction& instruction) {
  if (instruction.raw.imm[0].size == 0 || instruction.operand_width != 32) return false;
  const auto other_bits = static_cast<uint16_t>(~kFlushToZeroBits);
  const uint64_t operand_bits = instruction.raw.imm[0].value.u & other_bits;
  return (instruction.mnemonic == ZYDIS_MNEMONIC_OR && operand_bits == 0) ||
         (instruction.mnemonic == ZYDIS_MNEMONIC_AND && operand_bits == other_bits);
}

// Decodes the function around `opcode_address`. Code that cannot be decoded counts as a write.
bool writes_rounding_mode(const BinaryCode& code, ElfAddress opcode_address) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ElfAddress address = code.function_around(opcode_address).begin;
  if (address == opcode_address) return true;
  // -ffast-math's start-up code is stmxcsr, an OR with kFlushToZeroBits and ldmxcsr, with moves
  // between them.
  bool follows_store = false, follows_flush_to_zero = false;
  for (ZydisDecodedInstruction instruction;; address = address + instruction.length) {
    const Bytes bytes = code.image().bytes_from(address);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, nullptr, bytes.data(), bytes.size(),
                                                    &instruction)))
      return true;
    const ZydisMnemonic mnemonic = instruction.mnemonic;
    if (opcode_address < address + instruction.length) {
      return (mnemonic == ZYDIS_MNEMONIC_LDMXCSR || mnemonic == ZYDIS_MNEMONIC_VLDMXCSR) &&
             !follows_flush_to_zero;
    }
    if (mnemonic == ZYDIS_MNEMONIC_STMXCSR || mnemonic == ZYDIS_MNEMONIC_VSTMXCSR) {
      follows_store = true;
      follows_flush_to_zero = false;
    } else if (changes_only_flush_to_zero(instruction)) {
      follows_flush_to_zero = follows_store;
    } else if (mnemonic != ZYDIS_MNEMONIC_MOV || instruction.raw.imm[0].size != 0) {
      follows_store = follows_flush_to_zero = false;
    }
  }
}

}  // namespace

std::vector<ElfAddress> find_rounding_mode_writes(const BinaryCode& code, AddressSpan span) {
  std::vector<ElfAddress> writes;
  const CodeSegment& segment = *code.image().segment_at(span.begin);
  const uint8_t* const bytes = segment.bytes.data();
  const uint64_t end = std::min<uint64_t>(span.end - segment.address, segment.bytes.size() - 1);
  for (uint64_t offset = std::max<uint64_t>(span.begin - segment.address, 1); offset < end;
       ++offset) {
    const void* found = std::memchr(bytes + offset, kLoadMxcsrOpcode, end - offset);
    if (found == nullptr) break;
    offset = static_cast<const uint8_t*>(found) - bytes;
    if (may_be_load_mxcsr(bytes + offset) && writes_rounding_mode(code, segment.address + offset))
      writes.push_back(segment.address + offset);
  }
  return writes;
}

}  // namespace forerun
