#include "unwind/x86/cfi_program.h"

#include <dwarf.h>

#include <algorithm>
#include <utility>

#include "bpf/x86/uop.h"

namespace forerun {
namespace {

constexpr uint64_t kDwarfBx = 3, kDwarfBp = 6, kDwarfSp = 7, kDwarfReturnAddress = 16;
constexpr size_t kMaxRememberedStates = 64;

struct SavedRegister {
  enum class Where : uint8_t { kUnchanged, kUndefined, kNearCfa, kNearBp, kInRegister, kElsewhere };
  Where where = Where::kUnchanged;
  int64_t offset = 0;  // For kInRegister, the DWARF register number.
};
using Where = SavedRegister::Where;

struct FrameState {
  frame_kind kind = FRAME_UNKNOWN;
  uint64_t base = 0;
  int64_t offset = 0;
  SavedRegister bp, bx, return_address, ignored;

  SavedRegister& saved(uint64_t dwarf_register) {
    if (dwarf_register == kDwarfBp) return bp;
    if (dwarf_register == kDwarfBx) return bx;
    return dwarf_register == kDwarfReturnAddress ? return_address : ignored;
  }
};

s16 encode_saved(const SavedRegister& saved, frame_kind kind) {
  if (saved.where == Where::kUnchanged) return SAVED_NOWHERE;
  const bool fits = saved.where == (kind == FRAME_REALIGNED ? Where::kNearBp : Where::kNearCfa) &&
                    std::in_range<s16>(saved.offset) && saved.offset % 2 == 0;
  return static_cast<s16>(fits ? saved.offset : SAVED_LOST);
}

unwind_rule encode_rule(const FrameState& state) {
  constexpr uop_register kFirstEight[] = {R_AX, R_DX, R_CX, R_BX, R_SI, R_DI, R_BP, R_SP};
  const SavedRegister& return_address = state.return_address;
  if (return_address.where == Where::kUndefined) return {.kind = FRAME_OUTERMOST};
  frame_kind kind = state.kind;
  uint64_t base = state.base;
  if (return_address.where == Where::kInRegister && kind == FRAME_REGISTER && base == kDwarfSp) {
    kind = FRAME_RETURN_IN_REGISTER;
    base = return_address.offset;
  } else if (return_address.where != Where::kNearCfa || return_address.offset != -8) {
    return {};
  }
  if (base >= 16 || !std::in_range<s32>(state.offset) || kind == FRAME_UNKNOWN) return {};
  return {static_cast<s32>(state.offset), encode_saved(state.bp, kind),
          encode_saved(state.bx, kind), static_cast<u16>(kind),
          static_cast<u16>(base < 8 ? uint64_t{kFirstEight[base]} : base)};
}

// Recognises the two expressions that toolchains emit: a PLT's, and a realigned frame's.
void define_cfa_by_expression(FrameState& state, Bytes expression) {
  constexpr uint8_t kPltStart[] = {DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and};
  constexpr uint8_t kPltEnd[] = {DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus};
  state.kind = FRAME_UNKNOWN;
  if (expression.size() == 11 && std::ranges::equal(expression.first(6), kPltStart) &&
      std::ranges::equal(expression.last(4), kPltEnd)) {
    state.kind = FRAME_PLT;
    state.base = DW_OP_breg7 - DW_OP_breg0;
    state.offset = expression[6] - DW_OP_lit0;
    return;
  }
  ByteReader reader(expression, "a CFI expression");
  if (reader.fixed<uint8_t>() != DW_OP_breg6) return;
  state.base = kDwarfBp;
  state.offset = reader.sleb();
  if (reader.remaining() == 1 && expression.back() == DW_OP_deref) state.kind = FRAME_REALIGNED;
}

SavedRegister saved_by_expression(Bytes expression) {
  ByteReader reader(expression, "a CFI expression");
  if (reader.fixed<uint8_t>() != DW_OP_breg6) return {Where::kElsewhere};
  const int64_t offset = reader.sleb();
  return {reader.at_end() ? Where::kNearBp : Where::kElsewhere, offset};
}

class CfiMachine {
 public:
  explicit CfiMachine(const CfiConventions& conventions) : conventions_(conventions) {}

  const FrameState& state() const { return state_; }
  void mark_initial_state() { initial_ = state_; }
  void set_cfa_offset(int64_t offset) { state_.offset = offset; }

  // Runs up to the next instruction that moves on in the code. Returns how far; 0 at the end.
  uint64_t run_row(ByteReader& program) {
    while (!program.at_end()) {
      const auto opcode = program.fixed<uint8_t>();
      const uint64_t distance = advance_of(opcode, program);
      if (distance != 0) return distance * conventions_.code_alignment;
    }
    return 0;
  }

 private:
  uint64_t advance_of(uint8_t opcode, ByteReader& program) {
    if ((opcode & 0xc0) == DW_CFA_advance_loc) return opcode & 0x3f;
    if (opcode == DW_CFA_advance_loc1) return program.fixed<uint8_t>();
    if (opcode == DW_CFA_advance_loc2) return program.fixed<uint16_t>();
    if (opcode == DW_CFA_advance_loc4) return program.fixed<uint32_t>();
    if ((opcode & 0xc0) != 0) {
      describe_register(opcode & 0xc0, opcode & 0x3f, program);
    } else if (!describe_frame(opcode, program)) {
      describe_register(opcode, program.uleb(), program);
    }
    return 0;
  }

  int64_t scaled(uint64_t factor) const {
    return static_cast<int64_t>(factor * conventions_.data_alignment);
  }

  bool describe_frame(uint8_t opcode, ByteReader& program) {
    switch (opcode) {
      case DW_CFA_def_cfa:
      case DW_CFA_def_cfa_sf:
      case DW_CFA_def_cfa_register:
        state_.kind = FRAME_REGISTER;
        state_.base = program.uleb();
        if (opcode == DW_CFA_def_cfa) state_.offset = static_cast<int64_t>(program.uleb());
        if (opcode == DW_CFA_def_cfa_sf) state_.offset = scaled(program.sleb());
        break;
      case DW_CFA_def_cfa_offset:
        state_.offset = static_cast<int64_t>(program.uleb());
        break;
      case DW_CFA_def_cfa_offset_sf:
        state_.offset = scaled(program.sleb());
        break;
      case DW_CFA_def_cfa_expression:
        define_cfa_by_expression(state_, program.bytes(program.uleb()));
        break;
      case DW_CFA_remember_state:
        if (remembered_.size() == kMaxRememberedStates) program.fail_at("nests too deeply");
        remembered_.push_back(state_);
        break;
      case DW_CFA_restore_state:
        if (remembered_.empty()) program.fail_at("restores no state");
        state_ = remembered_.back();
        remembered_.pop_back();
        break;
      case DW_CFA_GNU_args_size:
        program.uleb();
        break;
      case DW_CFA_nop:
        break;
      default:
        return false;
    }
    return true;
  }

  void describe_register(uint8_t opcode, uint64_t number, ByteReader& program) {
    SavedRegister& saved = state_.saved(number);
    switch (opcode) {
      case DW_CFA_offset:
      case DW_CFA_offset_extended:
        saved = {Where::kNearCfa, scaled(program.uleb())};
        break;
      case DW_CFA_offset_extended_sf:
        saved = {Where::kNearCfa, scaled(program.sleb())};
        break;
      case DW_CFA_restore:
      case DW_CFA_restore_extended:
        saved = initial_.saved(number);
        break;
      case DW_CFA_undefined:
        saved = {Where::kUndefined};
        break;
      case DW_CFA_same_value:
        saved = {};
        break;
      case DW_CFA_expression:
        saved = saved_by_expression(program.bytes(program.uleb()));
        break;
      case DW_CFA_val_expression:
        program.bytes(program.uleb());
        saved = {Where::kElsewhere};
        break;
      case DW_CFA_register:
        saved = {Where::kInRegister, static_cast<int64_t>(program.uleb())};
        break;
      case DW_CFA_val_offset:
      case DW_CFA_val_offset_sf:
        program.uleb();
        saved = {Where::kElsewhere};
        break;
      default:
        program.fail_at("has an unknown instruction");
    }
  }

  CfiConventions conventions_;
  FrameState state_;
  FrameState initial_;
  std::vector<FrameState> remembered_;
};

}  // namespace

void run_cfi_program(const CfiConventions& conventions, Bytes common, Bytes own,
                     AddressSpan function, std::span<const ElfAddress> trampolines,
                     std::vector<UnwindRow>& rows) {
  if (conventions.is_signal_frame) {
    rows.push_back({function.begin, {.kind = FRAME_SIGNAL, .base = R_SP}});
    return;
  }
  CfiMachine machine(conventions);
  ByteReader common_program(common, "a CFI program");
  machine.run_row(common_program);
  machine.mark_initial_state();

  ByteReader program(own, "a CFI program");
  for (ElfAddress address = function.begin;;) {
    const int64_t previous_offset = machine.state().offset;
    const uint64_t distance = machine.run_row(program);
    if (std::ranges::binary_search(trampolines, address)) machine.set_cfa_offset(previous_offset);
    rows.push_back({address, encode_rule(machine.state())});
    if (distance == 0 || distance >= function.end - address) return;
    address = address + distance;
  }
}

}  // namespace forerun
