// What an ELF file offers to heap profiling.
#pragma once

#include <string>
#include <vector>

#include "bpf/heap/records.h"
#include "symbolize/elf_file.h"

namespace forerun {

struct ProbeSite {
  FileOffset offset;
  FileOffset semaphore;  // Zero if it has none.
  probe_cookie cookie{};
};

struct AllocatingFunction {
  FileOffset offset;
  uint32_t size = 0;
  uint32_t is_operator_new = false;
};

struct HeapSites {
  std::vector<ProbeSite> sampler;    // OpenTelemetry's probes: both kinds, or none.
  std::vector<ProbeSite> allocator;  // Those likely to be hit most come first.
  std::vector<AllocatingFunction> functions;
  bool defines_malloc = false;

  const AllocatingFunction* function_at(FileOffset offset) const;

  std::string encode() const;
  static HeapSites decode(Bytes bytes);
};

// Where `allows_return_probes`, they go on glibc's functions only, which neither throw nor run the
// program's code. Other allocators get probes on their ret instructions.
HeapSites find_heap_sites(const ElfFile& elf, bool allows_return_probes);

// From 6.11 a return probe makes a system call, which until 6.14 a seccomp filter can punish.
bool return_probes_are_safe(const std::string& kernel_release);

}  // namespace forerun
