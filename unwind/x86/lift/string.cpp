// movs, stos, lods, cmps and scas, with their rep forms. The direction flag is clear in any trace.

#include <bit>

#include "unwind/x86/lift/rules.h"

namespace forerun::lift {
namespace {

enum Opcode { kMove = 0xa4, kCompare = 0xa6, kStore = 0xaa, kLoad = 0xac, kScan = 0xae };

// A longer copy or fill would take over the trace, so its destination becomes unknown instead.
constexpr int kMaxExactRepeats = 64;

void run_once(Builder& b, int opcode) {
  const int bits = b.bits();
  const int step = bits / 8;
  const bool reads_source = opcode == kMove || opcode == kCompare || opcode == kLoad;
  const Reg value = reads_source ? b.load(b.temporary(), {R_SI}, bits, step) : R_AX;
  if (opcode == kLoad) return b.write(0, value);
  if (opcode == kMove || opcode == kStore) return b.store({R_DI}, value, bits, step);
  b.compute(UOP_SUBTRACT, bits, value, b.load(b.temporary(), {R_DI}, bits, step), FLAGS_ALL);
}

// Leaves a count of zero.
void skip_if_long(Builder& b, int opcode) {
  b.set_flags(FLAG_SCRATCH, b.compute(UOP_AND, 64, R_CX, immediate(-kMaxExactRepeats)));
  const int is_short = b.go_to(FLAG_SCRATCH | CONDITION_NOT);
  const Source size{R_CX, std::countr_zero(static_cast<unsigned>(b.bits() / 8))};
  b.note_accesses({R_DI}, UINT8_MAX);
  if (opcode == kMove) b.note_accesses({R_SI}, UINT8_MAX);
  b.emit(UOP_FORGET, 64, R_DISCARD, R_DI, size);
  b.emit(UOP_SUM, 64, R_DI, R_DI, size);
  if (opcode == kMove) b.emit(UOP_SUM, 64, R_SI, R_SI, size);
  b.move(R_CX, R_ZERO);
  b.land_here(is_short);
}

}  // namespace

void lift_string_instruction(Builder& b) {
  const ZydisInstructionAttributes attributes = b.instruction().attributes;
  const int opcode = b.instruction().opcode & ~1;
  const bool compares = opcode == kCompare || opcode == kScan;
  if (b.instruction().address_width != 64 ||
      b.instruction().opcode_map != ZYDIS_OPCODE_MAP_DEFAULT ||
      (attributes & (ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS))) {
    return b.give_up();
  }
  if (!(attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE)))
    return run_once(b, opcode);

  if (opcode == kMove || opcode == kStore) skip_if_long(b, opcode);
  const int loop = b.position();
  b.set_flags(FLAG_SCRATCH, R_CX);
  const int done = b.go_to(FLAG_SCRATCH | CONDITION_NOT);
  run_once(b, opcode);
  b.emit(UOP_SUM, 64, R_CX, R_CX, immediate(-1));
  const int while_matching =
      attributes & ZYDIS_ATTRIB_HAS_REPNE ? FLAG_ZERO | CONDITION_NOT : int{FLAG_ZERO};
  b.go_to(compares ? while_matching : CONDITION_ALWAYS, loop);
  b.land_here(done);
}

}  // namespace forerun::lift
