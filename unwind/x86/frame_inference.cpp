// The frame layout is known at a call's target and at a return. Propagating it forward from the
// first is exact, except that control seems to flow on from a call that never returns, and that
// indirect branches have no known targets. Propagating it backward from the second gives hints,
// which detect the former and supply the latter. Code that neither reaches is classified by the
// ABI's stack alignment.

#include "unwind/x86/frame_inference.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <utility>

#include "unwind/x86/frame_layout.h"
#include "unwind/x86/thunks.h"

namespace forerun {
namespace {

using StepIndex = uint32_t;
constexpr StepIndex kNoStep = UINT32_MAX;
constexpr int kMaxPrologueSteps = 64;
constexpr size_t kMaxCheckedSteps = 128;
constexpr int64_t kCallAlignment = 16;
constexpr uint64_t kFunctionAlignment = 16;

struct Step {
  ElfAddress address;
  uint8_t length = 1;
  ControlFlow flow = ControlFlow::kTrap;
  bool is_indirect : 1 = false;
  bool is_padding : 1 = false;
  bool is_call_target : 1 = false;
  bool is_in_probe_loop : 1 = false;
  StackEffect effect;
  StepIndex target = kNoStep;
  // The jumps to one step form a linked list.
  StepIndex first_incoming_jump = kNoStep;
  StepIndex next_jump_to_target = kNoStep;
  std::optional<FrameLayout> hint;
  std::optional<FrameLayout> layout;

  bool falls_through() const {
    return flow == ControlFlow::kFallThrough || flow == ControlFlow::kConditionalJump ||
           flow == ControlFlow::kCall;
  }
  bool is_jump_target() const { return first_incoming_jump != kNoStep; }
};

bool is_nop(std::string_view bytes) {
  bytes.remove_prefix(std::min(bytes.find_first_not_of("\x66\x2e"), bytes.size()));
  return bytes == "\x90" || bytes.starts_with("\x0f\x1f");
}

class FrameInference {
 public:
  FrameInference(const CodeImage& image, AddressSpan span) : image_(image) {
    decode_steps(span);
    for (StepIndex index = 0; index < steps_.size(); ++index) {
      find_cfa_register(index);
      collapse_probe_loop(index);
    }
  }

  const std::vector<Step>& solve_layouts() {
    std::deque<StepIndex> anchors, entries;
    for (StepIndex index = 0; index < steps_.size(); ++index) {
      Step& step = steps_[index];
      step.hint = step.is_call_target ? FrameLayout{} : get_exit_layout(index);
      if (step.hint) anchors.push_back(index);
      if (!step.is_call_target) continue;
      step.layout = step.hint;
      entries.push_back(index);
    }
    propagate_backward(std::move(anchors));
    propagate_forward(std::move(entries));
    for (StepIndex index = 0; index < steps_.size(); ++index)
      assign_layout(index, steps_[index].hint);
    guess_remaining_layouts();
    return steps_;
  }

 private:
  enum class PathKind : uint8_t { kPrologue, kBody, kUnknown };
  struct PathSummary {
    PathKind kind;
    StepIndex last;
  };

  std::string_view get_bytes(StepIndex index) const {
    if (index >= steps_.size()) return {};
    return as_text(image_.bytes_from(steps_[index].address)).substr(0, steps_[index].length);
  }

  void decode_steps(AddressSpan span) {
    std::vector<std::pair<StepIndex, ElfAddress>> branches;
    for (ElfAddress address = span.begin; address < span.end;
         address = address + steps_.back().length) {
      const Bytes code = image_.bytes_from(address);
      if (code.empty()) break;
      // Linkers pad with zeros, and an odd number of those would swallow the next function's start.
      const bool is_zero_padding =
          code[0] == 0 &&
          (steps_.empty() || !steps_.back().falls_through() ||
           (steps_.back().flow == ControlFlow::kCall && code.size() > 1 && code[1] == 0));
      const auto instruction =
          is_zero_padding ? std::nullopt : decode_through_thunks(image_, address);
      Step& step = steps_.emplace_back(Step{.address = address, .is_padding = true});
      if (!instruction) continue;
      const Bytes bytes = code.first(instruction->length);
      step.length = instruction->length;
      step.flow = instruction->flow;
      step.is_indirect = !instruction->target;
      step.is_padding = code[0] == 0xcc || is_nop(as_text(bytes));
      step.effect = decode_stack_effect(bytes);
      if (instruction->target) branches.emplace_back(steps_.size() - 1, *instruction->target);
    }
    for (const auto& [source, address] : branches) link_branch(source, address);
  }

  void link_branch(StepIndex source, ElfAddress address) {
    const auto target = std::ranges::lower_bound(steps_, address, {}, &Step::address);
    if (target == steps_.end() || target->address != address) return;
    Step& branch = steps_[source];
    branch.target = static_cast<StepIndex>(target - steps_.begin());
    if (branch.flow == ControlFlow::kCall) {
      target->is_call_target = true;
    } else {
      branch.next_jump_to_target = std::exchange(target->first_incoming_jump, source);
    }
  }

  // GCC's `lea 8(%rsp), %r10; and $-64, %rsp`.
  void find_cfa_register(StepIndex index) {
    if (index == 0 || steps_[index].effect.kind != StackEffect::Kind::kAlign) return;
    const StackEffect& previous = steps_[index - 1].effect;
    if (previous.kind == StackEffect::Kind::kCopyStackPointer && previous.offset > 0)
      steps_[index].effect.reg = previous.reg;
  }

  // -fstack-clash-protection allocates a large frame in a loop, a page at a time, down to r11. GCC
  // sets that by `lea -N(%rsp), %r11`, and clang by `mov %rsp, %r11; sub $N, %r11`.
  void collapse_probe_loop(StepIndex last) {
    constexpr StepIndex kMaxLoopSteps = 4;
    const StepIndex first = steps_[last].target;
    if (steps_[last].flow != ControlFlow::kConditionalJump || first >= last || first == 0 ||
        last - first > kMaxLoopSteps || steps_[first].effect.kind != StackEffect::Kind::kAllocate) {
      return;
    }
    const std::string_view setup = get_bytes(first - 1);
    const bool is_subtraction = setup.starts_with("\x49\x81\xeb");
    if (!is_subtraction && !setup.starts_with("\x4c\x8d\x9c\x24")) return;
    const auto constant =
        ByteReader(as_bytes(setup.substr(setup.size() - 4)), "an instruction").fixed<int32_t>();
    steps_[first].effect.offset =
        static_cast<int32_t>(is_subtraction ? constant : -int64_t{constant});
    for (StepIndex index = first; index <= last; ++index) steps_[index].is_in_probe_loop = true;
  }

  // The layout at a return, or at a jump through the GOT, which is a tail call.
  std::optional<FrameLayout> get_exit_layout(StepIndex index) const {
    const Step& step = steps_[index];
    if (step.flow == ControlFlow::kReturn) return FrameLayout{};
    if (step.flow != ControlFlow::kJump || !step.is_indirect) return std::nullopt;
    const std::string_view bytes = get_bytes(index);
    const bool is_retpoline = (bytes.starts_with('\xe8') || bytes.starts_with('\xe9')) &&
                              get_bytes(index - 1).starts_with("\x4c\x8b\x1d");  // mov n(%rip),%r11
    if (!is_retpoline && !bytes.starts_with("\xff\x25") && !bytes.starts_with("\xf2\xff\x25"))
      return std::nullopt;
    // A PLT's header passes two words to the lazy resolver, the second by `push n(%rip)`.
    const bool is_plt_header = get_bytes(index - (is_retpoline ? 2 : 1)).starts_with("\xff\x35");
    return FrameLayout{FrameLayout::kEntryDepth + (is_plt_header ? 16 : 0)};
  }

  // Whether there is another explanation for the code after `call` than that the call returns.
  bool may_be_noreturn(StepIndex call) const {
    if (steps_[call].flow != ControlFlow::kCall || call + 1 == steps_.size()) return false;
    const Step& next = steps_[call + 1];
    return next.is_padding || next.is_jump_target() || next.is_call_target;
  }

  // Edges out of a call that may not return wait until no other edge is left.
  void propagate_backward(std::deque<StepIndex> pending) {
    std::deque<StepIndex> deferred_calls;
    const auto visit_predecessor = [&](StepIndex index, const FrameLayout& after) {
      Step& step = steps_[index];
      // An empty frame after a call is most likely the next function's.
      if (step.hint || (step.flow == ControlFlow::kCall && after.is_empty())) return;
      step.hint = revert_effect(after, step.effect);
      if (step.hint) (may_be_noreturn(index) ? deferred_calls : pending).push_back(index);
    };
    while (!pending.empty() || !deferred_calls.empty()) {
      std::deque<StepIndex>& queue = pending.empty() ? deferred_calls : pending;
      const StepIndex index = queue.front();
      queue.pop_front();
      const Step& step = steps_[index];
      if (index > 0 && steps_[index - 1].falls_through()) visit_predecessor(index - 1, *step.hint);
      for (StepIndex jump = step.first_incoming_jump; jump != kNoStep;
           jump = steps_[jump].next_jump_to_target) {
        visit_predecessor(jump, *step.hint);
      }
    }
  }

  void propagate_forward(std::deque<StepIndex> pending) {
    std::deque<StepIndex> assigned;
    const auto visit_successor = [&](StepIndex from, StepIndex to, const FrameLayout& layout) {
      if (to >= steps_.size() || steps_[to].layout || !is_feasible_edge(from, to, layout)) return;
      steps_[to].layout = layout;
      may_be_noreturn(to) ? pending.push_back(to) : pending.push_front(to);
    };
    while (!pending.empty()) {
      const StepIndex index = pending.front();
      pending.pop_front();
      assigned.push_back(index);
      const Step& step = steps_[index];
      const std::optional<FrameLayout> after = apply_effect(*step.layout, step.effect);
      if (!after) continue;
      if (step.falls_through()) visit_successor(index, index + 1, *after);
      if (step.flow != ControlFlow::kCall) visit_successor(index, step.target, *after);
    }
    for (const StepIndex index : assigned) steps_[index].hint = steps_[index].layout;
    propagate_backward(std::move(assigned));
  }

  bool is_feasible_edge(StepIndex from, StepIndex to, const FrameLayout& layout) const {
    if (steps_[from].flow == ControlFlow::kFallThrough || layout.is_empty()) return true;
    const std::optional<FrameLayout>& hint = steps_[to].hint;
    if (!hint) {
      const bool was_aligned = layout.sp_depth.value_or(0) % kCallAlignment == 0;
      return steps_[from].flow != ControlFlow::kCall || !was_aligned ||
             summarize_path(to).kind != PathKind::kPrologue;
    }
    if (hint->is_empty()) return false;
    return !may_be_noreturn(from) || layout.has_frame_pointer() || hint->has_frame_pointer() ||
           layout.sp_depth == hint->sp_depth;
  }

  // Follows the fall-through path up to the first call. rsp is aligned at a call and in a
  // function's body, and 8 bytes off at its entry.
  PathSummary summarize_path(StepIndex index) const {
    int64_t allocated_bytes = 0;
    for (int count = 0; count < kMaxPrologueSteps && index < steps_.size(); ++count) {
      const Step& step = steps_[index];
      const StackEffect& effect = step.effect;
      const bool sets_frame_pointer = effect.kind == StackEffect::Kind::kCopyStackPointer &&
                                      effect.reg == R_BP && allocated_bytes == 8;
      const bool realigns =
          effect.kind == StackEffect::Kind::kAlign && effect.reg != StackEffect::kNoRegister;
      if (sets_frame_pointer || realigns) return {PathKind::kPrologue, index};
      allocated_bytes += effect.get_allocated_bytes();
      if (allocated_bytes < 0) return {PathKind::kBody, index};
      if (step.flow == ControlFlow::kCall)
        return {allocated_bytes % kCallAlignment == 8 ? PathKind::kPrologue : PathKind::kBody,
                index};
      if (!step.falls_through() && step.target == kNoStep) break;
      index = step.falls_through() ? index + 1 : step.target;
    }
    return {allocated_bytes > 0 ? PathKind::kPrologue : PathKind::kUnknown, index};
  }

  void assign_layout(StepIndex index, std::optional<FrameLayout> layout) {
    if (steps_[index].layout || !layout) return;
    steps_[index].layout = layout;
    propagate_forward({index});
  }

  // What is left is reached by indirect branches or from outside the span, and reaches no return: a
  // function, or a case of the latest jump table.
  void guess_remaining_layouts() {
    std::optional<FrameLayout> jump_table_layout;
    for (StepIndex index = 0; index < steps_.size(); ++index) {
      const Step& step = steps_[index];
      assign_layout(index, step.hint);
      if (step.is_padding) continue;
      const bool starts_block = index == 0 || !steps_[index - 1].falls_through() ||
                                steps_[index - 1].is_padding ||
                                steps_[index - 1].flow == ControlFlow::kCall;
      if (!step.layout && starts_block)
        assign_layout(index, guess_layout(index, jump_table_layout));
      if (!step.layout) continue;
      if (!step.layout->is_empty()) {
        if (step.flow == ControlFlow::kJump && step.is_indirect) jump_table_layout = step.layout;
      } else if (step.is_call_target || (starts_block && !step.is_jump_target())) {
        jump_table_layout.reset();
      }
    }
  }

  // Follows all paths from `start` up to their first calls, and looks for a contradiction: an
  // unaligned call, a pop beyond the frame, or a join with another depth.
  bool is_consistent(StepIndex start, const FrameLayout& start_layout) const {
    std::vector<std::pair<StepIndex, FrameLayout>> pending{{start, start_layout}};
    for (size_t position = 0; position < std::min(pending.size(), kMaxCheckedSteps); ++position) {
      const auto [index, layout] = pending[position];
      const Step& step = steps_[index];
      if (step.layout && step.layout->is_empty() != layout.is_empty()) return false;
      if (step.flow == ControlFlow::kCall && layout.is_empty()) return false;
      if (step.layout || step.flow == ControlFlow::kCall) continue;
      const std::optional<FrameLayout> after = apply_effect(layout, step.effect);
      if (!after) return false;
      if (step.falls_through() && index + 1 < steps_.size())
        pending.emplace_back(index + 1, *after);
      if (step.target != kNoStep && step.target > index) pending.emplace_back(step.target, *after);
    }
    return true;
  }

  std::optional<FrameLayout> guess_layout(
      StepIndex index, const std::optional<FrameLayout>& jump_table_layout) const {
    const auto [kind, last] = summarize_path(index);
    if (kind == PathKind::kPrologue) return FrameLayout{};
    // Without a prologue, only its alignment tells a function from the cold part of a distant one.
    const bool may_be_entry =
        kind == PathKind::kUnknown &&
        (index == 0 || steps_[index].address.value % kFunctionAlignment == 0) &&
        is_consistent(index, {});
    const bool ends_in_tail_call = last < steps_.size() &&
                                   steps_[last].flow == ControlFlow::kJump &&
                                   !steps_[last].is_indirect && steps_[last].target == kNoStep;
    if (may_be_entry && (!jump_table_layout || ends_in_tail_call)) return FrameLayout{};
    if (jump_table_layout && is_consistent(index, *jump_table_layout)) return jump_table_layout;
    if (kind == PathKind::kUnknown) return std::nullopt;
    // GCC does not align the stack for a callee that it knows not to need it.
    const bool is_unaligned_call = steps_[last].flow == ControlFlow::kCall &&
                                   !steps_[last].is_indirect && last + 1 < steps_.size() &&
                                   steps_[last + 1].hint && !steps_[last + 1].is_call_target &&
                                   steps_[last + 1].hint->is_empty();
    return is_unaligned_call ? std::optional(FrameLayout{}) : std::nullopt;
  }

  const CodeImage& image_;
  std::vector<Step> steps_;
};

unwind_rule make_rule_at(const Step& step) {
  if (!step.layout) return {};
  if (!step.is_in_probe_loop) return make_unwind_rule(*step.layout);
  // r11 holds the value that rsp has after the loop.
  const std::optional<FrameLayout> after_loop = apply_effect(*step.layout, step.effect);
  unwind_rule rule = after_loop ? make_unwind_rule(*after_loop) : unwind_rule{};
  if (rule.base == R_SP) rule.base = 11;
  return rule;
}

}  // namespace

void infer_unwind_rows(const CodeImage& image, AddressSpan span, std::vector<UnwindRow>& rows) {
  FrameInference inference(image, span);
  const size_t first_row = rows.size();
  for (const Step& step : inference.solve_layouts()) {
    const unwind_rule rule = make_rule_at(step);
    if (rows.size() == first_row || std::memcmp(&rule, &rows.back().rule, sizeof rule) != 0)
      rows.push_back({step.address, rule});
  }
}

}  // namespace forerun
