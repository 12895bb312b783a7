// How often each source line of a function ran, and which way its branches went, by who called it.
#pragma once

#include <map>
#include <vector>

#include "output/report/code_names.h"
#include "unwind/execution_counts.h"

namespace forerun {

struct BranchCounts {
  uint64_t taken = 0;
  uint64_t executed = 0;
};

struct LineCounts {
  uint64_t count = 0;
  // By the lines that the taken and the untaken way lead to, with 0 for one outside the function.
  std::map<std::pair<uint32_t, uint32_t>, BranchCounts> branches;
};

struct ContextLines {
  uint64_t instructions = 0;  // Executed in the function itself.
  std::map<Place, LineCounts> lines;

  void add(const ContextLines& other);
};

// The nearest calls that lead to a function, inlined ones included, innermost first.
using Callers = std::vector<Place>;
inline constexpr size_t kCallersPerContext = 3;

using FunctionLines = std::map<Callers, ContextLines>;

// For those of `functions` that ran in `module`, whether inlined or not.
std::map<FunctionId, FunctionLines> count_lines(ModuleId module, const ExecutionCounts& counts,
                                                const HashSet<FunctionId>& functions,
                                                CodeNames& names);

}  // namespace forerun
