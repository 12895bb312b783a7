#pragma once

#include <string>

#include "daemon/capture/code_files.h"
#include "daemon/capture/statistics.h"
#include "snapshot/snapshot.h"

namespace forerun {

// A few lines for people.
std::string summarise(const Statistics& statistics);

// Everything, for `record --stats`, with the instructions at which traces most often ended early.
std::string statistics_json(const Statistics& statistics, const Method& method,
                            const Snapshot& snapshot, const CodeFiles& files);

}  // namespace forerun
