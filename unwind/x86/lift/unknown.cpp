// Instructions without a rule. The decoder lists everything that each one writes, so the trace can
// go on with those outputs unknown.

#include <Zydis/Mnemonic.h>
#include <Zydis/Register.h>

#include <algorithm>
#include <bit>
#include <span>

#include "bpf/records.h"
#include "unwind/x86/lift/lanes.h"
#include "unwind/x86/lift/rules.h"

namespace forerun::lift {
namespace {

// Whether the operand list tells the whole story.
bool has_only_listed_effects(const DecodedInstruction& instruction) {
  if (instruction.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) return false;
  switch (instruction.mnemonic) {
    case ZYDIS_MNEMONIC_RDTSC:
    case ZYDIS_MNEMONIC_RDTSCP:
    case ZYDIS_MNEMONIC_XGETBV:
      return true;
    case ZYDIS_MNEMONIC_FXRSTOR:
    case ZYDIS_MNEMONIC_FXRSTOR64:
    case ZYDIS_MNEMONIC_LDMXCSR:
    case ZYDIS_MNEMONIC_VLDMXCSR:
    case ZYDIS_MNEMONIC_STD:
    case ZYDIS_MNEMONIC_BTC:  // With memory, these reach outside their operand.
    case ZYDIS_MNEMONIC_BTR:
    case ZYDIS_MNEMONIC_BTS:
      return false;
    default:
      break;
  }
  constexpr ZydisInstructionCategory kPlain[] = {
      ZYDIS_CATEGORY_ADOX_ADCX,     ZYDIS_CATEGORY_AES,         ZYDIS_CATEGORY_AVX,
      ZYDIS_CATEGORY_AVX2,          ZYDIS_CATEGORY_AVX2GATHER,  ZYDIS_CATEGORY_AVX512,
      ZYDIS_CATEGORY_AVX512_BITALG, ZYDIS_CATEGORY_AVX512_VBMI, ZYDIS_CATEGORY_BLEND,
      ZYDIS_CATEGORY_BROADCAST,     ZYDIS_CATEGORY_COMPRESS,    ZYDIS_CATEGORY_CONFLICT,
      ZYDIS_CATEGORY_CONVERT,       ZYDIS_CATEGORY_DATAXFER,    ZYDIS_CATEGORY_EXPAND,
      ZYDIS_CATEGORY_FCMOV,         ZYDIS_CATEGORY_FLAGOP,      ZYDIS_CATEGORY_FP16,
      ZYDIS_CATEGORY_GATHER,        ZYDIS_CATEGORY_GFNI,        ZYDIS_CATEGORY_IFMA,
      ZYDIS_CATEGORY_KMASK,         ZYDIS_CATEGORY_LOGICAL,     ZYDIS_CATEGORY_LOGICAL_FP,
      ZYDIS_CATEGORY_MISC,          ZYDIS_CATEGORY_MMX,         ZYDIS_CATEGORY_PCLMULQDQ,
      ZYDIS_CATEGORY_RDPID,         ZYDIS_CATEGORY_RDRAND,      ZYDIS_CATEGORY_RDSEED,
      ZYDIS_CATEGORY_ROTATE,        ZYDIS_CATEGORY_SHA,         ZYDIS_CATEGORY_SSE,
      ZYDIS_CATEGORY_STTNI,         ZYDIS_CATEGORY_VAES,        ZYDIS_CATEGORY_VBMI2,
      ZYDIS_CATEGORY_VEX,           ZYDIS_CATEGORY_VFMA,        ZYDIS_CATEGORY_VPCLMULQDQ,
      ZYDIS_CATEGORY_X87_ALU};
  return std::ranges::find(kPlain, instruction.meta.category) != std::end(kPlain);
}

// All of them, since the decoder's lists miss some that are cleared (vtestps).
void forget_flags(Builder& b) {
  const ZydisAccessedFlags* flags = b.instruction().cpu_flags;
  if (flags != nullptr && (flags->modified | flags->set_0 | flags->set_1 | flags->undefined) != 0)
    b.set_flags(FLAGS_ALL, R_UNKNOWN);
}

void forget_memory(Builder& b, const ZydisDecodedOperand& operand) {
  if (operand.mem.type != ZYDIS_MEMOP_TYPE_MEM ||
      operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN || operand.size == 0) {
    return b.give_up();
  }
  const MemoryAddress address = b.address(operand);
  for (int bit = 0; bit < operand.size; bit += 64) {
    b.store(b.advance(address, bit / 8), R_UNKNOWN, std::min(operand.size - bit, 64));
  }
}

void forget_register(Builder& b, const ZydisDecodedOperand& operand) {
  const ZydisRegister name = operand.reg.value;
  if (is_vector_register(operand)) {
    const Lanes lanes = lanes_of(name, R_DISCARD);
    for (int lane = 0; lane < (is_avx(b) ? 8 : 2) && lanes[lane] != R_DISCARD; ++lane)
      b.move(lanes[lane], R_UNKNOWN);
    return;
  }
  const ZydisRegisterClass kind = ZydisRegisterGetClass(name);
  const bool is_untracked = kind == ZYDIS_REGCLASS_FLAGS || kind == ZYDIS_REGCLASS_X87 ||
                            kind == ZYDIS_REGCLASS_MMX ||
                            (name >= ZYDIS_REGISTER_X87CONTROL && name <= ZYDIS_REGISTER_X87TAG);
  if (!is_untracked) b.write_register(name, R_UNKNOWN);
}

// Elements that the mask disables are counted too.
void note_gathered_elements(Builder& b, const ZydisDecodedOperand& operand) {
  ZydisDecodedOperand without_index = operand;
  without_index.mem.index = ZYDIS_REGISTER_NONE;
  const Reg base = b.sum(b.address(without_index));
  // The index size follows the operation in the mnemonic: vpgatherdq, vscatterqps.
  const std::string_view name = ZydisMnemonicGetString(b.instruction().mnemonic);
  const int index_bits = name.contains("erq") ? 64 : 32;
  const Lanes indexes = lanes_of(operand.mem.index, R_UNKNOWN);
  const int index_lanes = ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, operand.mem.index) / 64;
  for (int lane = 0; lane < index_lanes; ++lane) {
    b.emit(UOP_NOTE_GATHER, index_bits, R_DISCARD, base,
           {indexes[lane], std::countr_zero(operand.mem.scale)});
  }
}

// `actions` selects the memory operands.
void note_memory_operands(Builder& b, ZydisOperandActions actions) {
  for (const ZydisDecodedOperand& operand :
       std::span(b.instruction().operands, b.instruction().operand_count)) {
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || !(operand.actions & actions)) continue;
    if (operand.mem.type == ZYDIS_MEMOP_TYPE_VSIB) {
      note_gathered_elements(b, operand);
    } else {
      b.note_accesses(b.address(operand), operand.size / 64);
    }
  }
}

}  // namespace

void stop_as_unsupported(Builder& b) {
  note_memory_operands(b, ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_MASK_WRITE);
  b.stop(TRACE_UNSUPPORTED);
}

void forget_outputs(Builder& b) {
  const DecodedInstruction& instruction = b.instruction();
  if (!has_only_listed_effects(instruction)) return b.give_up();
  note_memory_operands(b, ZYDIS_OPERAND_ACTION_MASK_READ);
  // Memory first, since its address may use a register that is written too.
  for (const ZydisOperandType type : {ZYDIS_OPERAND_TYPE_MEMORY, ZYDIS_OPERAND_TYPE_REGISTER}) {
    for (const ZydisDecodedOperand& operand :
         std::span(instruction.operands, instruction.operand_count)) {
      if (operand.type != type || !(operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)) continue;
      (type == ZYDIS_OPERAND_TYPE_MEMORY ? forget_memory : forget_register)(b, operand);
    }
  }
  forget_flags(b);
}

}  // namespace forerun::lift
