#include "unwind/forward_unwinder.h"

namespace forerun {

void ForwardUnwinder::add_start(const Sample& sample) {
  frames_.clear();
  position_ = {};
  counts_ = nullptr;
  for (size_t index = sample.stack.size(); index-- > 0;) {
    move_to(sample.stack[index]);
    if (index > 0) frames_.push_back({position_, context_});
  }
  if (counts_ != nullptr) counts_->starts[{context_, position_.address}] += sample.weight;
}

void ForwardUnwinder::add_trace(const Sample& sample, CodeAddress end, trace_end cause) {
  add_start(sample);
  for (const Branch& branch : sample.branches) {
    add_range_to(branch.from, sample.weight);
    follow(branch, sample.weight);
  }
  add_range_to(end, sample.weight);
  if (counts_ != nullptr && end.binary == position_.binary)
    counts_->ends[{{context_, end.address}, cause}] += sample.weight;
}

std::vector<CodeAddress> ForwardUnwinder::return_addresses() const {
  std::vector<CodeAddress> addresses;
  addresses.reserve(frames_.size());
  for (size_t index = frames_.size(); index-- > 0;)
    addresses.push_back(frames_[index].return_address);
  return addresses;
}

void ForwardUnwinder::follow(const Branch& branch, uint64_t weight) {
  const bool stays = branch.to.binary == position_.binary;
  if (counts_ != nullptr) {
    counts_->execution
        .branches[{context_, branch.from.address, stays ? branch.to.address : kForeignAddress}] +=
        weight;
  }
  if (branch.kind == BranchKind::kJump && stays) {
    position_ = branch.to;
    return;
  }
  if (branch.kind == BranchKind::kCall) {
    frames_.push_back({{branch.from.binary, branch.return_address}, context_});
  } else if (branch.kind == BranchKind::kReturn) {
    const bool matches = !frames_.empty() && frames_.back().return_address == branch.to;
    frames_.resize(matches ? frames_.size() - 1 : 0);
  } else if (branch.kind == BranchKind::kLongJump) {
    leave_frames(branch);
  }
  move_to(branch.to);
  if (counts_ == nullptr) return;
  if (branch.kind == BranchKind::kLongJump) {
    counts_->landings[{context_, branch.to.address}] += weight;
  } else if (!stays) {
    counts_->execution.branches[{context_, kForeignAddress, branch.to.address}] += weight;
  }
}

// If the function is on the stack more than once, its innermost frame is nearly always the one.
void ForwardUnwinder::leave_frames(const Branch& long_jump) {
  const auto lands_in = [&](const Frame& frame) {
    return frame.return_address.binary == long_jump.to.binary &&
           long_jump.landing_function.contains(frame.return_address.address - 1);
  };
  // Shortly before it jumps, the exception unwinder overwrites its own return address with that of
  // the landing frame. A stack taken after that is wrong from there on.
  if (!frames_.empty() && lands_in(frames_.back())) frames_.clear();
  while (!frames_.empty()) {
    const bool is_found = lands_in(frames_.back());
    frames_.pop_back();
    if (is_found) return;
  }
}

// Finds the context of code at `target` that runs under the current frames.
void ForwardUnwinder::move_to(CodeAddress target) {
  if (target.binary != position_.binary)
    counts_ = target.binary != kNoBinary ? &counts_of_(target.binary) : nullptr;
  position_ = target;
  context_ = kRootContext;
  if (counts_ != nullptr && !frames_.empty() &&
      frames_.back().return_address.binary == target.binary) {
    context_ = counts_->execution.contexts.enter_collapsing_cycles(
        frames_.back().context, frames_.back().return_address.address);
  }
}

void ForwardUnwinder::add_range_to(CodeAddress last, uint64_t weight) {
  if (counts_ != nullptr && last.binary == position_.binary && last.address >= position_.address) {
    counts_->execution.ranges[{context_, position_.address, last.address}] += weight;
  }
}

}  // namespace forerun
