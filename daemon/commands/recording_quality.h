#pragma once

#include <vector>

#include "daemon/commands/snapshot_sources.h"
#include "output/report/report.h"

namespace forerun {

// When, where and how the snapshots were recorded, and what was lost.
std::vector<Fact> describe_recording(const MergedSnapshots& merged);

// Whether `counts`, made from `samples`, would give the binary a good profile.
Fact describe_profile(const Module& module, const BinarySamples& samples, ExecutionCounts counts,
                      const MergedSnapshots& merged);

}  // namespace forerun
