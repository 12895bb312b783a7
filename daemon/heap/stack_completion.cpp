#include "daemon/heap/stack_completion.h"

#include <algorithm>

#include "bpf/x86/uop.h"

namespace forerun {

WalkedStack complete_stack(const allocation_header& allocation, std::span<const stack_word> words,
                           const std::function<unwind_rule(code_location)>& rule_at) {
  WalkedStack stack{.is_complete = allocation.stack_end == STACK_COMPLETE};
  const size_t frame_count = std::min<size_t>(allocation.frame_count, words.size());
  for (const stack_word& frame : words.first(frame_count)) stack.frames.push_back(frame.value);
  if (allocation.stack_end != STACK_NOT_LOADED || stack.frames.empty()) return stack;

  const std::span<const stack_word> scanned = words.subspan(frame_count);
  const auto word_at = [&](int64_t position) {
    const auto word = std::ranges::lower_bound(scanned, position, {}, &stack_word::position);
    return word != scanned.end() && word->position == position ? word->value : code_location{};
  };
  int64_t stack_pointer = 0;
  code_location frame_pointer = allocation.frame_pointer;
  while (stack.frames.size() < MAX_FRAMES) {
    const unwind_rule rule = rule_at({stack.frames.back().file, stack.frames.back().offset - 1});
    stack.is_complete = rule.kind == FRAME_OUTERMOST;
    const bool has_base =
        rule.base == R_SP || (rule.base == R_BP && frame_pointer.file == IN_STACK);
    if (rule.kind != FRAME_REGISTER || !has_base) break;
    const int64_t cfa =
        (rule.base == R_SP ? stack_pointer : frame_pointer.offset) + rule.cfa_offset;
    const code_location caller = word_at(cfa - 8);
    if (cfa <= stack_pointer || caller.file == NO_FILE || caller.file == IN_STACK) break;
    if (rule.saved_bp != SAVED_NOWHERE) frame_pointer = word_at(cfa + rule.saved_bp);
    stack_pointer = cfa;
    stack.frames.push_back(caller);
  }
  return stack;
}

}  // namespace forerun
