#include "unwind/x86/lifter.h"

#include <Zydis/Decoder.h>
#include <Zydis/Disassembler.h>

#include "bpf/records.h"
#include "unwind/x86/lift/control.h"
#include "unwind/x86/lift/rules.h"
#include "unwind/x86/thunks.h"

namespace forerun {
namespace {

using lift::Builder;

bool decode(Bytes code, lift::DecodedInstruction& instruction) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &instruction,
                                             instruction.operands)) &&
         instruction.encoding != ZYDIS_INSTRUCTION_ENCODING_MVEX;
}

// Intel and AMD read these encodings differently. Compilers emit none of them.
bool depends_on_vendor(const ZydisDecodedInstruction& instruction) {
  const bool has_size_prefix =
      (instruction.attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE) && !instruction.raw.rex.W;
  return (instruction.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE && has_size_prefix) ||
         (instruction.mnemonic == ZYDIS_MNEMONIC_PAUSE && instruction.raw.rex.B);
}

void apply_rule(Builder& b) {
  static const lift::Rules rules;
  if (b.instruction().meta.category == ZYDIS_CATEGORY_STRINGOP)
    return lift::lift_string_instruction(b);
  const lift::Rule& rule = rules.find(b.instruction().mnemonic);
  rule ? rule(b) : b.give_up();
}

std::optional<ThunkBranch> find_thunk_branch_at(const CodeSegment& segment,
                                                const lift::DecodedInstruction& decoded) {
  if (!decoded.raw.imm[0].is_relative) return std::nullopt;
  return find_thunk_branch(
      segment, *decode_instruction(segment.bytes.subspan(decoded.address - segment.address),
                                   decoded.address));
}

}  // namespace

LiftedInstruction lift_instruction(const CodeSegment& segment, ElfAddress address,
                                   std::vector<uop>& out) {
  lift::DecodedInstruction instruction;
  instruction.address = address;
  const size_t first = out.size();
  const auto attempt = [&](const auto& lift) {
    out.resize(first);
    Builder builder(instruction, segment, out);
    lift(builder);
    if (builder.position() == 0) builder.move(R_DISCARD, R_ZERO);
    return !builder.gave_up();
  };

  if (!decode(segment.bytes.subspan(address - segment.address), instruction) ||
      depends_on_vendor(instruction)) {
    instruction.length = 1;
    instruction.operand_count = 0;
  } else if (const auto branch = find_thunk_branch_at(segment, instruction)) {
    attempt([&](Builder& b) { lift::lift_thunk_branch(b, *branch); });
    return {instruction.length, Fidelity::kExact};
  } else if (attempt(apply_rule)) {
    return {instruction.length, out.back().code == UOP_STOP ? Fidelity::kStops : Fidelity::kExact};
  } else if (attempt(lift::forget_outputs)) {
    return {instruction.length, Fidelity::kOutputsUnknown};
  }
  attempt(lift::stop_as_unsupported);
  return {instruction.length, Fidelity::kStops};
}

std::string disassemble(Bytes code, ElfAddress address) {
  ZydisDisassembledInstruction instruction;
  const ZyanStatus status = ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, address.value,
                                                  code.data(), code.size(), &instruction);
  return ZYAN_SUCCESS(status) ? instruction.text : "(invalid)";
}

}  // namespace forerun
