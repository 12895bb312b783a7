#pragma once

#include <Zydis/DecoderTypes.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "bpf/x86/uop.h"
#include "unwind/code_image.h"

namespace forerun::lift {

using Reg = uop_register;

inline Reg operator+(Reg reg, int distance) {
  return static_cast<Reg>(static_cast<int>(reg) + distance);
}

// A micro-op's operand B: (reg << scale) + imm.
struct Source {
  Source() = default;
  Source(Reg source, int shift = 0, int32_t addend = 0) : reg(source), scale(shift), imm(addend) {}

  Reg reg = R_ZERO;
  int scale = 0;
  int32_t imm = 0;
};

inline Source immediate(int32_t value) { return {R_ZERO, 0, value}; }

struct MemoryAddress {
  Reg base = R_ZERO;
  Source offset;
};

struct DecodedInstruction : ZydisDecodedInstruction {
  ElfAddress address;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

// Emits the micro-ops of one instruction, and moves values between them and its scalar operands.
// A register's bits above the operand size are arbitrary unless a function says otherwise.
class Builder {
 public:
  Builder(const DecodedInstruction& instruction, const CodeSegment& segment, std::vector<uop>& out);

  const DecodedInstruction& instruction() const { return instruction_; }
  // Operands in Intel order, without an AVX-512 write mask.
  const ZydisDecodedOperand& operand(int index) const { return *operands_[index]; }
  int visible_operands() const { return visible_operands_; }
  int bits(int index = 0) const { return operand(index).size; }
  bool is_memory(int index) const { return operand(index).type == ZYDIS_OPERAND_TYPE_MEMORY; }
  bool is_immediate(int index) const { return operand(index).type == ZYDIS_OPERAND_TYPE_IMMEDIATE; }
  bool same_register(int first, int second) const;
  // The trailing immediate that selects a variant of the instruction.
  unsigned selector() const { return instruction_.raw.imm[0].value.u & 0xff; }

  // Discards what was emitted in favour of "the outputs become unknown".
  void give_up() { gave_up_ = true; }
  bool gave_up() const { return gave_up_; }

  Reg emit(uop_code code, int bits, Reg dst, Reg a, Source b = {}, int aux = 0);
  // Like emit(), into a new temporary.
  Reg compute(uop_code code, int bits, Reg a, Source b = {}, int aux = 0) {
    return emit(code, bits, temporary(), a, b, aux);
  }
  Reg move(Reg dst, Source source, int bits = 64) {
    return emit(UOP_SUM, bits, dst, R_ZERO, source);
  }
  Reg constant(uint64_t value);
  Reg complement(Reg source) { return compute(UOP_XOR, 64, source, immediate(-1)); }
  // dst = base, with `bits` bits at `to` replaced by those of `source` at `from`.
  Reg deposit(Reg dst, Reg base, int to, Reg source, int from, int bits) {
    return emit(UOP_DEPOSIT, bits, dst, base, {source, 0, from}, to);
  }
  // Sets each of `flags` to whether `source` is not zero.
  void set_flags(int flags, Source source, int bits = 64) {
    emit(UOP_SET_FLAGS, bits, R_DISCARD, R_ZERO, source, flags);
  }
  void stop(int trace_end) { emit(UOP_STOP, 64, R_DISCARD, R_ZERO, {}, trace_end); }

  Reg temporary(int count = 1);
  // Temporaries taken during its life are free again afterwards.
  class Scratch {
   public:
    explicit Scratch(Builder& builder) : builder_(builder), mark_(builder.next_temporary_) {}
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch() { builder_.next_temporary_ = mark_; }

   private:
    Builder& builder_;
    Reg mark_;
  };

  // Loops and skips within the instruction. Positions count its micro-ops.
  int position() const { return static_cast<int>(out_.size() - first_); }
  int go_to(int condition, int target = 0);
  void land_here(int go_to_position) { out_[first_ + go_to_position].imm = position(); }

  // A recorded branch to the instruction's relative target.
  void branch(int condition);
  MemoryAddress address_of_next_instruction();

  MemoryAddress address(int index) { return address(operand(index)); }
  MemoryAddress address(const ZydisDecodedOperand& memory);
  Reg sum(MemoryAddress address) { return compute(UOP_SUM, 64, address.base, address.offset); }
  MemoryAddress advance(MemoryAddress address, int bytes);
  // `step` is added to the base register after the access.
  Reg load(Reg dst, MemoryAddress from, int bits, int step = 0) {
    return emit(UOP_LOAD, bits, dst, from.base, from.offset, step);
  }
  void store(MemoryAddress to, Reg source, int bits, int step = 0) {
    emit(UOP_STORE, bits, source, to.base, to.offset, step);
  }
  // For heap profiles: counts accesses that no load or store stands for.
  void note_accesses(MemoryAddress at, int count) {
    emit(UOP_NOTE_ACCESS, 64, R_DISCARD, at.base, at.offset, std::clamp(count, 1, UINT8_MAX));
  }

  // The register that holds a general-purpose or mask register, whole.
  Reg whole_register(ZydisRegister name);
  Reg read_register(ZydisRegister name);
  void write_register(ZydisRegister name, Reg source);

  Reg read(int index);
  Source read_source(int index);
  void write(int index, Reg source);
  // Where to compute a zero-extended result so that write() has the least left to do.
  Reg result_register(int index);
  // Computes at the size of operand 0, into it.
  void compute_result(uop_code code, Reg a, Source b = {}, int aux = 0) {
    write(0, emit(code, bits(), result_register(0), a, b, aux));
  }

 private:
  MemoryAddress address_in_binary(ElfAddress target);

  const DecodedInstruction& instruction_;
  const CodeSegment& segment_;
  std::vector<uop>& out_;
  size_t first_;
  std::array<const ZydisDecodedOperand*, ZYDIS_MAX_OPERAND_COUNT> operands_{};
  int visible_operands_ = 0;
  Reg next_temporary_ = R_TEMPORARY;
  bool gave_up_ = false;
};

}  // namespace forerun::lift
