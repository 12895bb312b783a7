#include "daemon/heap/x86_probes.h"

#include <Zydis/Zydis.h>

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "bpf/x86/uop.h"
#include "unwind/x86/instruction.h"

__asm__(
    ".pushsection .text\n"
    ".globl forerun_emulated_site, forerun_stepped_site\n"
    "forerun_emulated_site: nop; ret\n"
    "forerun_stepped_site: ret\n"
    ".popsection");

namespace forerun {
namespace {

constexpr int kLongestPrologue = 24;
constexpr size_t kMaxExplored = 50'000;
constexpr int kArgumentRegisters[] = {R_DI, R_SI, R_DX};
constexpr int kOverwritten = -1;

struct Decoded {
  ZydisDecodedInstruction instruction;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

std::optional<Decoded> decode(const CodeImage& code, ElfAddress address) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  const Bytes bytes = code.bytes_from(address);
  Decoded decoded;
  if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes.data(), bytes.size(), &decoded.instruction,
                                         decoded.operands)))
    return std::nullopt;
  return decoded;
}

// A push of a register, a direct jump or call, or a one-byte nop, without legacy prefixes.
bool is_emulated(Bytes bytes) {
  const auto is_push = [](uint8_t byte) { return byte >> 3 == 0x50 >> 3; };
  const uint8_t first = bytes[0], second = bytes.size() > 1 ? bytes[1] : 0;
  return is_push(first) || (first == 0x41 && is_push(second)) || first >> 4 == 0x7 ||
         (first == 0x0f && second >> 4 == 0x8) || first == 0xe8 || first == 0xe9 || first == 0xeb ||
         first == 0x90;
}

std::optional<int> register_of(const ZydisDecodedOperand& operand) {
  if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER) return std::nullopt;
  const ZydisRegister whole =
      ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand.reg.value);
  if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15) return std::nullopt;
  return whole - ZYDIS_REGISTER_RAX;
}

// For each register, the one whose value at the function's entry it holds.
using Origins = std::array<int, 16>;

void follow_writes(const Decoded& decoded, Origins& origins) {
  const auto operands = std::span(decoded.operands).first(decoded.instruction.operand_count);
  const bool is_copy = decoded.instruction.mnemonic == ZYDIS_MNEMONIC_MOV &&
                       operands[0].size == 64 && register_of(operands[1]);
  for (const ZydisDecodedOperand& operand : operands) {
    const std::optional<int> written = register_of(operand);
    if (written && (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0)
      origins[*written] = is_copy ? origins[*register_of(operands[1])] : kOverwritten;
  }
}

std::optional<EntrySite> site_with(const Origins& origins, std::array<int, 3> arguments) {
  EntrySite site;
  for (size_t index = 0; index < arguments.size(); ++index) {
    if (arguments[index] < 0) continue;
    const auto* holder = std::ranges::find(origins, kArgumentRegisters[arguments[index]]);
    if (holder == origins.end()) return std::nullopt;
    site.operands[index] = {true, static_cast<u16>(holder - origins.begin())};
  }
  return origins[R_SP] == R_SP ? std::optional(site) : std::nullopt;
}

ElfAddress skip_branch_marker(const CodeImage& code, ElfAddress address) {
  const std::optional<Decoded> first = decode(code, address);
  const bool is_marker = first && first->instruction.mnemonic == ZYDIS_MNEMONIC_ENDBR64;
  return is_marker ? address + first->instruction.length : address;
}

// The slot through which the instruction at `address` jumps, or 0.
ElfAddress slot_of_jump(const CodeImage& code, ElfAddress address) {
  const std::optional<Decoded> jump = decode(code, address);
  if (!jump || jump->instruction.mnemonic != ZYDIS_MNEMONIC_JMP) return {};
  const ZydisDecodedOperand& operand = jump->operands[0];
  if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || operand.mem.base != ZYDIS_REGISTER_RIP)
    return {};
  return address + jump->instruction.length + operand.mem.disp.value;
}

}  // namespace

EntrySite find_entry_site(const CodeImage& code, ElfAddress function,
                          std::array<int, 3> arguments) {
  function = skip_branch_marker(code, function);
  Origins origins;
  std::ranges::iota(origins, 0);
  const EntrySite entry{function, false, site_with(origins, arguments)->operands};
  ElfAddress address = function;
  for (int count = 0; count < kLongestPrologue; ++count) {
    const std::optional<Decoded> decoded = decode(code, address);
    const std::optional<EntrySite> site = site_with(origins, arguments);
    if (!decoded || !site) break;
    if (is_emulated(code.bytes_from(address))) return {address, true, site->operands};
    if (decode_instruction(code.bytes_from(address), address)->flow != ControlFlow::kFallThrough)
      break;
    follow_writes(*decoded, origins);
    address = address + decoded->instruction.length;
  }
  return entry;
}

// A breakpoint inside an instruction would corrupt the target, so this goes only where control can:
// to branch targets, and straight on within a function's known extent.
Exits find_exits(const BinaryCode& code, ElfAddress function, const LinkedSlots& linked) {
  Exits exits;
  HashSet<ElfAddress> seen;
  for (std::vector<ElfAddress> pending{function}; !pending.empty() && seen.size() < kMaxExplored;) {
    ElfAddress address = pending.back();
    pending.pop_back();
    const AddressSpan extent = code.function_around(address);
    while (extent.contains(address) && seen.insert(address).second) {
      const auto instruction = decode_instruction(code.image().bytes_from(address), address);
      if (!instruction || instruction->flow == ControlFlow::kTrap) break;
      if (instruction->flow == ControlFlow::kReturn) {
        exits[address] = {};
        break;
      }
      if (instruction->flow == ControlFlow::kConditionalJump)
        pending.push_back(*instruction->target);
      if (instruction->flow == ControlFlow::kJump) {
        const ElfAddress slot = slot_of_jump(
            code.image(),
            instruction->target ? skip_branch_marker(code.image(), *instruction->target) : address);
        if (linked.memset.contains(slot)) {
          exits[address] = {true, R_DI};
        } else if (const auto own = linked.own_functions.find(slot);
                   own != linked.own_functions.end()) {
          pending.push_back(own->second);
        } else if (instruction->target) {
          pending.push_back(*instruction->target);
        }
        break;
      }
      address = instruction->next();
    }
  }
  return exits;
}

std::optional<probe_operand> parse_usdt_operand(std::string_view text) {
  constexpr std::string_view kNames[] = {"%rax", "%rcx", "%rdx", "%rbx", "%rsp", "%rbp",
                                         "%rsi", "%rdi", "%r8",  "%r9",  "%r10", "%r11",
                                         "%r12", "%r13", "%r14", "%r15"};
  constexpr int kFarthestWords = 511;
  if (!take_prefix(text, "8@") && !take_prefix(text, "-8@")) return std::nullopt;
  const bool is_in_memory = text.ends_with(')');
  std::optional<int64_t> offset = 0;
  if (is_in_memory) {
    text.remove_suffix(1);
    if (const std::string_view digits = take_until(text, "("); !digits.empty())
      offset = parse_number<int64_t>(digits);
  }
  const auto* name = std::ranges::find(kNames, text);
  if (name == std::end(kNames) || !offset || *offset % 8 != 0 ||
      std::abs(*offset / 8) > kFarthestWords)
    return std::nullopt;
  return probe_operand{true, static_cast<u16>(name - kNames), is_in_memory,
                       static_cast<s16>(*offset / 8)};
}

}  // namespace forerun
