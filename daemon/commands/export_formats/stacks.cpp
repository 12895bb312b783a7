#include "daemon/commands/export_formats/stacks.h"

#include "base/error.h"
#include "base/tell.h"
#include "daemon/commands/named_stacks.h"
#include "output/report/stack_formats.h"

namespace forerun {
namespace {

void export_stacks(ExportJob& job, const auto& format) {
  const Snapshot& snapshot = job.load(NamedStacks::needs).sum;
  NamedStacks stacks(job, snapshot);
  for (const std::string& warning : stacks.warnings) tell("forerun: warning: {}\n", warning);
  job.write_profile(format(stacks, snapshot));
}

}  // namespace

void export_pprof(ExportJob& job) {
  export_stacks(job, [](NamedStacks& stacks, const Snapshot& snapshot) {
    return format_pprof(stacks.profile, stacks.names, snapshot);
  });
}

void export_folded(ExportJob& job) {
  export_stacks(job, [measure = job.options().measure](NamedStacks& stacks, const Snapshot&) {
    if (stacks.profile.total(measure) == 0) {
      fail("the snapshots have no {} values.{}", kMeasureNames[index_of(measure)].type,
           stacks.profile.heap.empty() ? " Record with --heap." : "");
    }
    return format_folded(stacks.profile, stacks.names, measure);
  });
}

}  // namespace forerun
