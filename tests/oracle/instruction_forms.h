#pragma once

#include <Zydis/DecoderTypes.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace forerun::testing {

struct Encoding {
  std::vector<uint8_t> bytes;
  ZydisDecodedInstruction instruction;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

// Finds instruction forms by decoding seeded random bytes under every opcode, so that no list of
// ours decides what is tested. A form is a mnemonic with the kinds and sizes of its operands.
std::map<std::string, std::vector<Encoding>> discover_instruction_forms();

}  // namespace forerun::testing
