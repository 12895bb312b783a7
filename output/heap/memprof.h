// LLVM's MemProf format.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "output/heap/allocation_contexts.h"

namespace forerun {

// The indexed form, which clang reads: version 3 in container 12, the newest that clang 19 takes.
std::string encode_memprof(const AllocationContexts& contexts);
// What `llvm-profdata merge` turns into the indexed form, from LLVM 20 on.
std::string format_memprof_yaml(const AllocationContexts& contexts);

// Clang divides the sums by the count.
struct MemInfo {
  uint32_t count = 0;
  uint64_t bytes = 0;
  uint64_t lifetime_ms = 0;
  uint64_t density_hundredths = 0;

  static MemInfo of(const HeapEvidence& evidence);
};

// What the file holds under one function.
struct MemProfRecord {
  Name function = nullptr;
  std::vector<const AllocationContext*> allocations;
  // Each is the calls that were inlined at one place. Clang clones only along these.
  std::set<std::vector<CallId>> call_sites;
};

std::map<Guid, MemProfRecord> file_by_function(const AllocationContexts& contexts);

}  // namespace forerun
