#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "unwind/execution_counts.h"
#include "unwind/sample.h"

namespace forerun {

// Turns a stack and the branches that led up to it into counts per calling context.
//
// The stack gives the context of the newest branch. From there the branches are undone one by one:
// undoing a call leaves a frame, undoing a return enters one. Between two branches lies a range of
// straight-line code. A range that cannot have run means that records are missing, after an
// interrupt for example, so the older branches count without a context.
class BackwardUnwinder {
 public:
  struct Options {
    // Where a binary's counts go. The reference is not kept.
    std::function<ExecutionCounts&(BinaryId)> counts_of;
    // Whether execution can get from `first` to `last` without a taken branch. If not set, it can
    // whenever `first` is not past `last`.
    std::function<bool(CodeAddress first, ElfAddress last)> falls_through;
    // See ContextTrie::enter_collapsing_cycles().
    bool collapses_cycles = false;
  };

  explicit BackwardUnwinder(Options options) : options_(std::move(options)) {}

  // With an empty stack, everything counts in the root context. Returns the number of ranges that
  // were left out because they cannot have run.
  unsigned add(const Sample& sample);

 private:
  struct Call {
    CodeAddress return_address;
    ContextId context;  // Inside the call, for code of the caller's binary.
  };

  void start_from(std::span<const CodeAddress> stack);
  void enter(CodeAddress return_address);
  void undo(const Branch& branch);
  ContextId context_in(BinaryId binary) const;
  bool can_run(CodeAddress first, CodeAddress last) const;

  Options options_;
  std::vector<Call> calls_;  // Outermost first.
};

}  // namespace forerun
