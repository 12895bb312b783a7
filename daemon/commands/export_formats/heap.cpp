#include "daemon/commands/export_formats/heap.h"

#include "base/error.h"
#include "base/tell.h"
#include "daemon/commands/heap_summary.h"
#include "output/heap/memprof.h"

namespace forerun {
namespace {

void export_heap(ExportJob& job, std::string (*encode)(const AllocationContexts&)) {
  const std::string& build_id = job.build_id();
  const MergedSnapshots& merged =
      job.load([](const std::string& id) { return id == kHeapProfileId; });
  const std::map<std::string, std::string> builds = allocating_binaries(merged.sum.heap);
  if (builds.empty()) {
    if (std::ranges::none_of(merged.sum.counters, [](const auto& counter) {
          return counter.first.starts_with("heap.");
        }))
      fail("the snapshots have no heap profile: record with --heap");
    tell("{}", summarise_heap_capture(merged.sum.counters));
    fail("no allocation was sampled");
  }
  if (!builds.contains(build_id)) {
    std::string list;
    for (const auto& [id, path] : builds) list += fmt::format("\n  {} {:?}", id, path);
    fail("the snapshots have no allocations by build id {}. They have those of:{}", build_id, list);
  }
  const AllocationContexts contexts =
      find_allocation_contexts(merged.sum.heap, job.open_binary(builds.at(build_id)));
  if (contexts.contexts.empty()) {
    fail("the heap profile is empty: {}",
         contexts.problem.empty() ? kNoAllocationSites : std::string_view(contexts.problem));
  }
  job.write_profile(encode(contexts));
  tell("{}Wrote {}. Contexts: {}\n{}", summarise_heap_capture(merged.sum.counters),
       job.options().output.string(), contexts.contexts.size(),
       summarise_heap_profile(contexts, {merged.recorded, job.options().cold_lifetime}));
}

}  // namespace

void export_memprof(ExportJob& job) {
  export_heap(job, encode_memprof);
  tell("Rebuild with:\n{}", heap_build_advice(job.options().output, job.options().cold_lifetime));
}

void export_memprof_yaml(ExportJob& job) { export_heap(job, format_memprof_yaml); }

}  // namespace forerun
