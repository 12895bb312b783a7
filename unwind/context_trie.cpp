#include "unwind/context_trie.h"

namespace forerun {

ContextId ContextTrie::enter(ContextId parent, ElfAddress return_address) {
  const bool is_full = max_depth_ != kAnyDepth && chains_[index_of(parent)].depth == max_depth_;
  return intern({is_full ? without_outermost(parent) : parent, return_address});
}

ContextId ContextTrie::without_outermost(ContextId context) {
  const auto [depth, known] = chains_[index_of(context)];
  if (depth == 1 || known != kRootContext) return known;
  const ContextId rest = intern({without_outermost(parent(context)), return_address(context)});
  return chains_[index_of(context)].without_outermost = rest;
}

ContextId ContextTrie::intern(const Node& call) {
  const auto [child, is_new] = children_.try_emplace(call, next_id<ContextId>(nodes_));
  if (!is_new) return child->second;
  nodes_.push_back(call);
  if (max_depth_ != kAnyDepth) chains_.push_back({chains_[index_of(call.parent)].depth + 1});
  return child->second;
}

ContextId ContextTrie::enter_collapsing_cycles(ContextId parent, ElfAddress return_address) {
  const Node call{parent, return_address};
  if (const auto known = children_.find(call); known != children_.end()) return known->second;
  const ContextId earlier = end_of_repeated_cycle(call);
  if (earlier == kRootContext) return enter(parent, return_address);
  children_.emplace(call, earlier);
  return earlier;
}

// If `call` completes the second of two adjacent copies of a cycle, the end of the first copy.
ContextId ContextTrie::end_of_repeated_cycle(const Node& call) const {
  for (ContextId end = call.parent; end != kRootContext; end = parent(end)) {
    if (return_address(end) != call.return_address) continue;
    ContextId second = call.parent;
    ContextId first = parent(end);
    while (second != end && first != kRootContext &&
           return_address(second) == return_address(first)) {
      second = parent(second);
      first = parent(first);
    }
    if (second == end) return end;
  }
  return kRootContext;
}

}  // namespace forerun
