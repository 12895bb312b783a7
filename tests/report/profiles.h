// Profiles made by LLVM's own tool, for the tests that need no recording.
#pragma once

#include <string>

#include "tests/support/shell.h"

namespace forerun::testing {

// For programs/report/allocations.cpp: the context through idle() is cold, and the other is not.
struct HeapProfileShape {
  int line_offset = 0;
  int lifetime_ms = 300'000;
  int busy_density = 1000;
  bool has_call_sites = true;
  std::string flags;  // For llvm-profdata.
};

// Writes heap.yaml and heap.memprof.
void write_heap_profile(const Workspace& work, const HeapProfileShape& shape = {});

// A function's part of a text profile, with the checksum that `binary` has for it.
std::string probe_samples(const Workspace& work, std::string_view binary, std::string_view function,
                          int count);

}  // namespace forerun::testing
