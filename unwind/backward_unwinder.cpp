#include "unwind/backward_unwinder.h"

namespace forerun {
namespace {

bool is_known(CodeAddress code) { return code.binary != kNoBinary; }

ElfAddress seen_from(BinaryId binary, CodeAddress code) {
  return code.binary == binary ? code.address : kForeignAddress;
}

}  // namespace

unsigned BackwardUnwinder::add(const Sample& sample) {
  start_from(sample.stack);
  bool has_context = !sample.stack.empty();
  unsigned impossible_ranges = 0;
  const Branch* newer = nullptr;
  for (auto branch = sample.branches.rbegin(); branch != sample.branches.rend(); ++branch) {
    const auto [from, to] = std::pair(branch->from, branch->to);
    if (!is_known(from) && !is_known(to)) continue;
    if (newer != nullptr && !can_run(to, newer->from)) {
      ++impossible_ranges;
      has_context = false;
      calls_.clear();
    } else if (newer != nullptr && is_known(to)) {
      options_.counts_of(to.binary)
          .ranges[{context_in(to.binary), to.address, newer->from.address}] += sample.weight;
    }
    if (is_known(to) && to.binary != from.binary) {
      options_.counts_of(to.binary)
          .branches[{context_in(to.binary), kForeignAddress, to.address}] += sample.weight;
    }
    if (has_context) undo(*branch);
    if (is_known(from)) {
      options_.counts_of(from.binary)
          .branches[{context_in(from.binary), from.address, seen_from(from.binary, to)}] +=
          sample.weight;
    }
    newer = &*branch;
  }
  return impossible_ranges;
}

// Calls within unknown code cannot be told from other branches, so a run of its frames is one
// frame.
void BackwardUnwinder::start_from(std::span<const CodeAddress> stack) {
  calls_.clear();
  for (size_t index = stack.size(); index-- > 1;) {
    if (is_known(stack[index]) || is_known(stack[index - 1])) enter(stack[index]);
  }
}

void BackwardUnwinder::enter(CodeAddress return_address) {
  if (!is_known(return_address)) return calls_.push_back({{}, kRootContext});
  ContextTrie& trie = options_.counts_of(return_address.binary).contexts;
  const ContextId caller = context_in(return_address.binary);
  calls_.push_back(
      {return_address, options_.collapses_cycles
                           ? trie.enter_collapsing_cycles(caller, return_address.address)
                           : trie.enter(caller, return_address.address)});
}

void BackwardUnwinder::undo(const Branch& branch) {
  if (branch.kind == BranchKind::kReturn) enter(branch.to);
  if (branch.kind != BranchKind::kCall || calls_.empty()) return;
  // The call's frame is missing if the stack was taken before the callee had set up its own.
  const CodeAddress expected = is_known(branch.from)
                                   ? CodeAddress{branch.from.binary, branch.return_address}
                                   : CodeAddress{};
  if (calls_.back().return_address == expected) calls_.pop_back();
}

ContextId BackwardUnwinder::context_in(BinaryId binary) const {
  const bool is_called_from_within =
      !calls_.empty() && calls_.back().return_address.binary == binary;
  return is_called_from_within ? calls_.back().context : kRootContext;
}

bool BackwardUnwinder::can_run(CodeAddress first, CodeAddress last) const {
  if (first.binary != last.binary) return false;
  if (!is_known(first)) return true;
  return first.address <= last.address &&
         (!options_.falls_through || options_.falls_through(first, last.address));
}

}  // namespace forerun
