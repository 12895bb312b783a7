#include <fmt/core.h>

#include "base/printable.h"
#include "output/heap/memprof.h"

namespace forerun {
namespace {

uint64_t guid_number(Name function) { return static_cast<uint64_t>(function->guid); }

void append_frames(std::string& out, const AllocationContexts& contexts,
                   const std::vector<CallId>& calls) {
  for (const CallId id : calls) {
    const SourceCall& call = contexts.call(id);
    out += fmt::format(
        "          - {{ Function: {:#x}, LineOffset: {}, Column: {}, IsInlineFrame: {} }}  # {}\n",
        guid_number(call.function), call.line_offset, call.column, call.is_inlined,
        printable(call.function->text));
  }
}

}  // namespace

std::string format_memprof_yaml(const AllocationContexts& contexts) {
  std::string out = "---\nHeapProfileRecords:\n";
  for (const auto& [guid, record] : file_by_function(contexts)) {
    out += fmt::format("  - GUID: {:#x}  # {}\n    AllocSites:{}\n", guid_number(record.function),
                       printable(record.function->text), record.allocations.empty() ? " []" : "");
    for (const AllocationContext* context : record.allocations) {
      out += "      - Callstack:\n";
      append_frames(out, contexts, context->calls);
      const MemInfo info = MemInfo::of(context->evidence);
      out += fmt::format(
          "        MemInfoBlock:\n"
          "          AllocCount: {}\n"
          "          TotalSize: {}\n"
          "          TotalLifetime: {}\n"
          "          TotalLifetimeAccessDensity: {}\n",
          info.count, info.bytes, info.lifetime_ms, info.density_hundredths);
    }
    out += fmt::format("    CallSites:{}\n", record.call_sites.empty() ? " []" : "");
    for (const std::vector<CallId>& site : record.call_sites) {
      out += "      - Frames:\n";
      append_frames(out, contexts, site);
    }
  }
  return out + "...\n";
}

}  // namespace forerun
