// Finishes the stack walks that BPF could not, for want of a table. See
// bpf/heap/allocation_stack.h.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "bpf/heap/records.h"
#include "bpf/x86/unwind_rule.h"

namespace forerun {

struct WalkedStack {
  std::vector<code_location> frames;  // Return addresses, innermost first.
  bool is_complete = false;
};

// `rule_at` gets the address of a call instruction's last byte.
WalkedStack complete_stack(const allocation_header& allocation, std::span<const stack_word> words,
                           const std::function<unwind_rule(code_location)>& rule_at);

}  // namespace forerun
