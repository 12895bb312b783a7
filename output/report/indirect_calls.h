#pragma once

#include <optional>
#include <vector>

#include "output/report/code_names.h"
#include "unwind/execution_counts.h"

namespace forerun {

struct IndirectCall {
  struct Target {
    std::optional<FunctionId> function;  // Not set for a target in another binary.
    uint64_t count = 0;
  };

  // Where it is written, and the function that this is compiled into.
  Place site;
  FunctionId holder{};
  uint64_t count = 0;
  std::vector<Target> targets;  // The commonest first.
};

// The calls and tail calls through pointers in one binary, in no order of importance. Those that
// always leave the binary are left out, since nearly all of them are dynamic linking.
std::vector<IndirectCall> find_indirect_calls(ModuleId module, const ExecutionCounts& counts,
                                              CodeNames& names);

}  // namespace forerun
