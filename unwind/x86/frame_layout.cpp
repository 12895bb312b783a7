#include "unwind/x86/frame_layout.h"

#include <utility>

namespace forerun {
namespace {

constexpr int64_t kMaxFrameBytes = 1 << 30;

std::optional<int32_t> add_to_depth(std::optional<int32_t> depth, int64_t bytes) {
  if (!depth || *depth + bytes < 0 || *depth + bytes > kMaxFrameBytes) return std::nullopt;
  return static_cast<int32_t>(*depth + bytes);
}

// The depth of the stack slot that `effect` accesses, or 0. `layout` is the one in which the slot
// is allocated: after a push, before a pop.
int32_t get_slot_depth(const FrameLayout& layout, const StackEffect& effect) {
  return add_to_depth(layout.sp_depth, -int64_t{effect.offset}).value_or(0);
}

void note_register_saved(FrameLayout& layout, const StackEffect& effect) {
  const int32_t depth = get_slot_depth(layout, effect);
  if (effect.reg == R_BP && layout.saved_bp_depth == 0) layout.saved_bp_depth = depth;
  if (layout.is_realigned() && effect.reg == layout.cfa_register && layout.saved_cfa_depth == 0 &&
      std::in_range<int16_t>(depth)) {
    layout.saved_cfa_depth = static_cast<int16_t>(depth);
  }
}

// rbp is also pushed as an argument, and popped to discard one. Those use other slots.
void note_register_restored(FrameLayout& layout, const StackEffect& effect) {
  if (effect.reg == R_BP && !layout.has_frame_pointer() &&
      layout.saved_bp_depth == get_slot_depth(layout, effect)) {
    layout.saved_bp_depth = 0;
  }
}

void pop_frame_pointer(FrameLayout& layout) {
  layout.sp_depth = add_to_depth(layout.bp_depth, -8);
  layout.bp_depth = layout.saved_bp_depth = layout.saved_cfa_depth = 0;
}

std::optional<FrameLayout> validate_layout(const FrameLayout& layout) {
  const bool locates_cfa = layout.has_frame_pointer() || layout.is_realigned() ||
                           layout.sp_depth >= FrameLayout::kEntryDepth;
  return locates_cfa ? std::optional(layout) : std::nullopt;
}

}  // namespace

std::optional<FrameLayout> apply_effect(FrameLayout before, const StackEffect& effect) {
  using enum StackEffect::Kind;
  FrameLayout& layout = before;
  if (effect.kind == kLeave ||
      (effect.kind == kPop && effect.reg == R_BP && layout.has_frame_pointer())) {
    pop_frame_pointer(layout);
    return validate_layout(layout);
  }
  if (effect.kind == kPop || effect.kind == kLoad) note_register_restored(layout, effect);
  layout.sp_depth = add_to_depth(layout.sp_depth, effect.get_allocated_bytes());
  if (effect.kind == kPush || effect.kind == kStore) {
    note_register_saved(layout, effect);
  } else if (effect.kind == kCopyStackPointer) {
    // Without frame pointers, rbp may point at a local variable instead.
    if (effect.reg == R_BP && layout.saved_bp_depth == get_slot_depth(layout, effect))
      layout.bp_depth = layout.saved_bp_depth;
  } else if (effect.kind == kAlign) {
    layout.sp_depth.reset();
    if (!layout.has_frame_pointer() && effect.reg != StackEffect::kNoRegister)
      layout = {.sp_depth = 0, .cfa_register = effect.reg};
  } else if (effect.kind == kSetStackPointer) {
    layout.sp_depth.reset();
    if (layout.has_frame_pointer()) {
      if (effect.reg == R_BP)
        layout.sp_depth = add_to_depth(layout.bp_depth, -int64_t{effect.offset});
    } else if (layout.is_realigned() && effect.reg == layout.cfa_register) {
      layout = {.sp_depth = add_to_depth(0, -int64_t{effect.offset})};
    }
  }
  return validate_layout(layout);
}

std::optional<FrameLayout> revert_effect(FrameLayout after, const StackEffect& effect) {
  using enum StackEffect::Kind;
  FrameLayout& layout = after;
  if (effect.kind == kPush || effect.kind == kStore) note_register_restored(layout, effect);
  layout.sp_depth = add_to_depth(layout.sp_depth, -effect.get_allocated_bytes());
  if (effect.kind == kPop || effect.kind == kLoad) {
    note_register_saved(layout, effect);
  } else if (effect.kind == kLeave) {
    layout.bp_depth = layout.saved_bp_depth = add_to_depth(layout.sp_depth, 8).value_or(0);
    layout.sp_depth.reset();
  } else if (effect.kind == kCopyStackPointer) {
    if (effect.reg == R_BP && layout.has_frame_pointer())
      layout.sp_depth = add_to_depth(std::exchange(layout.bp_depth, 0), effect.offset);
  } else if (effect.kind == kAlign || effect.kind == kSetStackPointer) {
    if (effect.kind == kSetStackPointer && effect.reg == R_BP && !layout.has_frame_pointer())
      layout.bp_depth = add_to_depth(layout.sp_depth, effect.offset).value_or(0);
    layout.sp_depth.reset();
    if (!layout.has_frame_pointer()) return std::nullopt;
  }
  return validate_layout(layout);
}

unwind_rule make_unwind_rule(const FrameLayout& layout) {
  if (layout.is_realigned()) {
    if (layout.has_frame_pointer() && layout.saved_cfa_depth != 0)
      return {layout.bp_depth - layout.saved_cfa_depth, 0, SAVED_LOST, FRAME_REALIGNED, R_BP};
    return {0, static_cast<s16>(layout.has_frame_pointer() ? SAVED_LOST : SAVED_NOWHERE),
            SAVED_LOST, FRAME_REGISTER, layout.cfa_register};
  }
  s16 saved_bp = SAVED_LOST;
  if (layout.saved_bp_depth == 0) {
    saved_bp = SAVED_NOWHERE;
  } else if (std::in_range<s16>(layout.saved_bp_depth)) {
    saved_bp = static_cast<s16>(-layout.saved_bp_depth);
  }
  if (layout.has_frame_pointer())
    return {layout.bp_depth, saved_bp, SAVED_LOST, FRAME_REGISTER, R_BP};
  return {*layout.sp_depth, saved_bp,
          static_cast<s16>(layout.is_empty() ? SAVED_NOWHERE : SAVED_LOST), FRAME_REGISTER, R_SP};
}

}  // namespace forerun
