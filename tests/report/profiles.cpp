#include "tests/report/profiles.h"

#include "symbolize/probe_table.h"

namespace forerun::testing {

void write_heap_profile(const Workspace& work, const HeapProfileShape& shape) {
  const auto frame = [&](std::string_view function) {
    return fmt::format("{{Function: {}, LineOffset: {}, Column: 0, IsInlineFrame: false}}",
                       function, shape.line_offset);
  };
  const auto allocation = [&](std::string_view caller, int density) {
    return fmt::format(
        "{{Callstack: [{}, {}], MemInfoBlock: {{AllocCount: 1, TotalSize: 1000, TotalLifetime: {}, "
        "TotalLifetimeAccessDensity: {}}}}}",
        frame("allocate"), frame(caller), shape.lifetime_ms, density);
  };
  std::string yaml =
      fmt::format("---\nHeapProfileRecords:\n- {{GUID: allocate, AllocSites: [{}, {}]}}\n",
                  allocation("idle", 0), allocation("busy", shape.busy_density));
  for (const char* caller : {"idle", "busy"}) {
    if (shape.has_call_sites)
      yaml += fmt::format("- {{GUID: {}, CallSites: [{{Frames: [{}]}}]}}\n", caller, frame(caller));
  }
  work.write("heap.yaml", yaml);
  work.check("llvm-profdata-22 merge heap.yaml -o heap.memprof {}", shape.flags);
}

std::string probe_samples(const Workspace& work, std::string_view binary, std::string_view function,
                          int count) {
  std::string text;
  for_each_probe_descriptor(Binary({work.path(binary)}), [&](const ProbeDescriptor& each) {
    if (each.name.substr(0, each.name.find(kUniqueSuffix)) == function)
      text = fmt::format("{0}:{1}:{1}\n 1: {1}\n !CFGChecksum: {2}\n", each.name, count,
                         each.checksum);
  });
  return text;
}

}  // namespace forerun::testing
