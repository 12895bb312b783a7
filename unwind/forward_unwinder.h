#pragma once

#include <functional>
#include <vector>

#include "unwind/sample.h"
#include "unwind/sampled_counts.h"

namespace forerun {

// Gives each range and branch of a trace its calling context, starting from the stack at which the
// trace began: a call pushes a frame, a return pops one, and a long jump pops up to the function it
// lands in. A return to anywhere but the top frame (a switch of stacks, or the end of a short one)
// leaves the context unknown, so it restarts at the root.
class ForwardUnwinder {
 public:
  using CountsOf = std::function<SampledCounts&(BinaryId)>;

  explicit ForwardUnwinder(CountsOf counts_of) : counts_of_(std::move(counts_of)) {}

  // Counts the sampled instruction alone.
  void add_start(const Sample& sample);
  // Also counts the trace, which ran up to and including `end`.
  void add_trace(const Sample& sample, CodeAddress end, trace_end cause);

  // The return addresses where the last sample left off, innermost first.
  std::vector<CodeAddress> return_addresses() const;

 private:
  struct Frame {
    CodeAddress return_address;
    ContextId context;  // Of the caller.
  };

  void follow(const Branch& branch, uint64_t weight);
  void leave_frames(const Branch& long_jump);
  void move_to(CodeAddress target);
  void add_range_to(CodeAddress last, uint64_t weight);

  CountsOf counts_of_;
  std::vector<Frame> frames_;
  CodeAddress position_;
  ContextId context_ = kRootContext;
  SampledCounts* counts_ = nullptr;  // Of the binary at position_, if any.
};

}  // namespace forerun
