#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "daemon/import/recording.h"
#include "daemon/import/sample_importer.h"

namespace forerun::perf {

struct ImportResult {
  ExecutionCounts counts;
  ImportStatistics statistics;
  std::vector<std::string> warnings;
};

// Folds a recording into one binary's counts as it is read. Throws, naming the likely cause, if no
// sample is usable.
ImportResult import_recording(Recording& recording, std::string_view name, const Binary& binary,
                              const ImportOptions& options);

}  // namespace forerun::perf
