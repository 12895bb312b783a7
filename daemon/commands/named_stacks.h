#pragma once

#include <string>
#include <vector>

#include "daemon/commands/export_job.h"
#include "output/report/code_names.h"

namespace forerun {

// A snapshot's stacks, with the binaries in them found and opened. If the job has a binary, they
// are the stacks that pass through it.
struct NamedStacks {
  // Throws if there are no such stacks.
  NamedStacks(ExportJob& job, const Snapshot& snapshot);
  NamedStacks(const NamedStacks&) = delete;
  NamedStacks& operator=(const NamedStacks&) = delete;

  // A BuildIdFilter for the parts of a snapshot that this is made from.
  static bool needs(const std::string& id) { return id == kTimedStacksId || id == kHeapProfileId; }

  std::vector<std::string> warnings;  // Why some code has no names or no lines.
  StackProfile profile;
  CodeNames names;
};

}  // namespace forerun
