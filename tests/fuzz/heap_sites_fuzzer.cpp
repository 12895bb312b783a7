// What heap profiling reads of any file that a process maps: USDT notes, dynamic symbols and the
// allocator's code. The same input also plays the answer of the sandbox that does this.

#include <cstdlib>

#include "daemon/heap/probe_sites.h"
#include "tests/fuzz/harness.h"

void forerun::testing::fuzz(Bytes input) {
  for (const bool allows_return_probes : {false, true}) {
    accepts([&] {
      const std::string answer =
          find_heap_sites(ElfFile(as_file(input)), allows_return_probes).encode();
      if (HeapSites::decode(as_bytes(answer)).encode() != answer) std::abort();
    });
  }
  accepts([&] { HeapSites::decode(input).function_at({0}); });
}
