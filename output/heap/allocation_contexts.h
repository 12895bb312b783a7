// One binary's share of a heap profile, in terms of its source.
#pragma once

#include <string>
#include <vector>

#include "output/heap/coldness.h"
#include "symbolize/binary.h"
#include "symbolize/names.h"

namespace forerun {

enum class CallId : uint32_t {};

// A call in the source, as clang names it.
struct SourceCall {
  Name function = nullptr;
  uint32_t line_offset = 0;
  uint32_t column = 0;
  bool is_inlined = false;
  std::string place;  // "file:line", for people.
};

// Ends every context, in place of the callers in other binaries, which clang cannot clone. Without
// it, a context that is the beginning of another would go unnoticed beside that one.
inline constexpr CallId kOutsideCall{0};

struct AllocationContext {
  std::vector<CallId> calls;  // From the call of the allocator outward.
  bool uses_operator_new = false;
  HeapEvidence evidence;
  double live_bytes = 0;
};

struct AllocationContexts {
  NameTable names;
  std::vector<SourceCall> calls;
  std::vector<AllocationContext> contexts;  // Those with the most bytes come first.
  std::string problem;                      // With the debug info, if any.

  const SourceCall& call(CallId id) const { return calls[index_of(id)]; }
};

// For each binary whose own code called an allocator, its build id and the path where it ran.
std::map<std::string, std::string> allocating_binaries(const HeapProfile& profile);

// Contexts that clang could not tell apart become one.
AllocationContexts find_allocation_contexts(const HeapProfile& profile, const Binary& binary);

}  // namespace forerun
