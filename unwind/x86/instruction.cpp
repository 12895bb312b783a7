#include "unwind/x86/instruction.h"

#include <Zydis/Decoder.h>

namespace forerun {
namespace {

ZydisDecoder make_minimal_decoder() {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
  return decoder;
}

ControlFlow flow_of(const ZydisDecodedInstruction& decoded) {
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
      return ControlFlow::kCall;
    case ZYDIS_MNEMONIC_JMP:
      return ControlFlow::kJump;
    case ZYDIS_MNEMONIC_RET:
      return ControlFlow::kReturn;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
      return ControlFlow::kTrap;
    default:
      return decoded.raw.imm[0].is_relative ? ControlFlow::kConditionalJump
                                            : ControlFlow::kFallThrough;
  }
}

}  // namespace

std::optional<Instruction> decode_instruction(Bytes code, ElfAddress address) {
  static const ZydisDecoder decoder = make_minimal_decoder();
  ZydisDecodedInstruction decoded;
  if (ZYAN_FAILED(
          ZydisDecoderDecodeInstruction(&decoder, nullptr, code.data(), code.size(), &decoded))) {
    return std::nullopt;
  }
  Instruction instruction{address, decoded.length, flow_of(decoded)};
  if (decoded.raw.imm[0].is_relative) {
    instruction.target = instruction.next() + decoded.raw.imm[0].value.u;
  }
  return instruction;
}

}  // namespace forerun
