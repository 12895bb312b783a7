#pragma once

#include <cstdint>
#include <optional>

#include "bpf/x86/unwind_rule.h"
#include "unwind/x86/stack_effect.h"

namespace forerun {

// Where a function's frame is before one instruction. A depth is a distance below the CFA. The
// default value is the layout at a function's entry.
struct FrameLayout {
  static constexpr int32_t kEntryDepth = 8;

  std::optional<int32_t> sp_depth = kEntryDepth;
  int32_t bp_depth = 0;        // Zero unless rbp is the frame pointer.
  int32_t saved_bp_depth = 0;  // Zero while rbp holds the caller's value.
  // GCC may keep the CFA in a register, align rsp and build a frame there. Depths then count from
  // the aligned rsp.
  uint8_t cfa_register = StackEffect::kNoRegister;
  int16_t saved_cfa_depth = 0;

  bool has_frame_pointer() const { return bp_depth != 0; }
  bool is_realigned() const { return cfa_register != StackEffect::kNoRegister; }
  bool is_empty() const {
    return sp_depth == kEntryDepth && !has_frame_pointer() && !is_realigned();
  }
};

// The layout after or before an instruction, given the other one. Empty if the CFA is lost.
// For kAlign, `effect.reg` names the register that holds the CFA, if there is one.
std::optional<FrameLayout> apply_effect(FrameLayout before, const StackEffect& effect);
std::optional<FrameLayout> revert_effect(FrameLayout after, const StackEffect& effect);

unwind_rule make_unwind_rule(const FrameLayout& layout);

}  // namespace forerun
