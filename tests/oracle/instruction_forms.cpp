#include "tests/oracle/instruction_forms.h"

#include <Zydis/Zydis.h>
#include <fmt/core.h>

#include <random>
#include <span>

namespace forerun::testing {
namespace {

constexpr size_t kEncodingsPerForm = 6;
constexpr int kTriesPerOpcode = 1200;

enum class Family : uint8_t { kLegacy, kVex, kEvex };

std::vector<uint8_t> prefixes(std::mt19937& random, Family family, int map) {
  const auto bits = [&](int count) { return static_cast<int>(random() % (1U << count)); };
  const auto one_in = [&](unsigned odds) { return random() % odds == 0; };
  const int spare_register = one_in(2) ? 15 : bits(4);  // 15 means none.
  std::vector<int> bytes;
  if (one_in(16)) bytes.push_back(one_in(2) ? 0x64 : 0x67);
  if (family == Family::kVex) {
    bytes.insert(bytes.end(),
                 {0xc4, bits(3) << 5 | map, bits(1) << 7 | spare_register << 3 | bits(3)});
  } else if (family == Family::kEvex) {
    const int masking = one_in(2) ? 0 : bits(1) << 7 | bits(3);
    bytes.insert(bytes.end(),
                 {0x62, bits(4) << 4 | map, bits(1) << 7 | spare_register << 3 | 4 | bits(2),
                  masking | static_cast<int>(random() % 3) << 5 | (one_in(6) ? 16 : 0) |
                      (spare_register == 15 ? 1 : bits(1)) << 3});
  } else {
    for (const int prefix : {0x66, 0xf0, one_in(2) ? 0xf2 : 0xf3}) {
      if (one_in(prefix == 0xf0 ? 16 : 3)) bytes.push_back(prefix);
    }
    if (one_in(2)) bytes.push_back(0x40 | bits(4));
    if (map > 0) bytes.push_back(0x0f);
    if (map > 1) bytes.push_back(map == 2 ? 0x38 : 0x3a);
  }
  return {bytes.begin(), bytes.end()};
}

std::string form_of(const Encoding& encoding) {
  const ZydisDecodedInstruction& instruction = encoding.instruction;
  std::string form = fmt::format("{} e{} m{}", ZydisMnemonicGetString(instruction.mnemonic),
                                 int{instruction.encoding}, int{instruction.avx.mask.mode});
  if (instruction.attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE)) form += " rep";
  if (instruction.attributes & ZYDIS_ATTRIB_HAS_REPNE) form += " repne";
  for (const ZydisDecodedOperand& operand :
       std::span(encoding.operands, instruction.operand_count_visible)) {
    const bool is_register = operand.type == ZYDIS_OPERAND_TYPE_REGISTER;
    const bool is_high_byte = is_register && operand.reg.value >= ZYDIS_REGISTER_AH &&
                              operand.reg.value <= ZYDIS_REGISTER_BH;
    form +=
        fmt::format(" {}{}{}",
                    is_register ? fmt::format("r{}:", int{ZydisRegisterGetClass(operand.reg.value)})
                    : operand.type == ZYDIS_OPERAND_TYPE_MEMORY ? "m"
                                                                : "i",
                    operand.size, is_high_byte ? "h" : "");
  }
  return form;
}

}  // namespace

std::map<std::string, std::vector<Encoding>> discover_instruction_forms() {
  std::mt19937 random(1);
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  std::map<std::string, std::vector<Encoding>> forms;
  Encoding encoding;
  for (const Family family : {Family::kLegacy, Family::kVex, Family::kEvex}) {
    for (int code = family == Family::kLegacy ? 0 : 256; code < 4 * 256; ++code) {
      for (int attempt = 0; attempt < kTriesPerOpcode; ++attempt) {
        encoding.bytes = prefixes(random, family, code / 256);
        encoding.bytes.push_back(code % 256);
        encoding.bytes.push_back(random() | (random() % 3 == 0 ? 0xc0 : 0));
        // Small immediates are the interesting ones.
        while (encoding.bytes.size() < 15)
          encoding.bytes.push_back(random() % (random() % 2 == 0 ? 256 : 17));
        if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, encoding.bytes.data(), 15,
                                               &encoding.instruction, encoding.operands)))
          continue;
        encoding.bytes.resize(encoding.instruction.length);
        std::vector<Encoding>& known = forms[form_of(encoding)];
        if (known.size() < kEncodingsPerForm) known.push_back(encoding);
      }
    }
  }
  return forms;
}

}  // namespace forerun::testing
