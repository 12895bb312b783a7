// Shorthand for writing traces, and for reading what the unwinders make of them.
#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "unwind/execution_counts.h"
#include "unwind/sample.h"

namespace forerun::testing {

inline CodeAddress app(uint64_t address) { return {BinaryId{0}, {address}}; }
inline CodeAddress lib(uint64_t address) { return {BinaryId{1}, {address}}; }

inline Branch jump(CodeAddress from, CodeAddress to) { return {from, to}; }
inline Branch ret(CodeAddress from, CodeAddress to) { return {from, to, BranchKind::kReturn}; }
inline Branch call(CodeAddress from, CodeAddress to) {
  return {from, to, BranchKind::kCall, from.address + 5};
}

// "RETURN_ADDRESS... FROM-TO" for each time that an edge was counted.
std::vector<std::string> list_edges(const ExecutionCounts& counts, auto ExecutionCounts::* table) {
  std::vector<std::string> lines;
  for (const auto& [edge, count] : counts.*table) {
    std::string line = fmt::format("{}-{}", edge.from.value, edge.to.value);
    for (ContextId at = edge.context; at != kRootContext; at = counts.contexts.parent(at))
      line.insert(0, fmt::format("{} ", counts.contexts.return_address(at).value));
    lines.insert(lines.end(), count, line);
  }
  return lines;
}

}  // namespace forerun::testing
