#pragma once

#include <memory>

#include "daemon/import/input_stream.h"
#include "daemon/import/recording.h"

namespace forerun::perf {

// Reads the output of `perf script -F ip,brstack --show-mmap-events`, with any other columns.
std::unique_ptr<Recording> open_perf_script(InputStream& input);

}  // namespace forerun::perf
