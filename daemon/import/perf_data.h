#pragma once

#include <memory>

#include "daemon/import/input_stream.h"
#include "daemon/import/recording.h"

namespace forerun::perf {

// Reads what `perf record` wrote to a file or a pipe, compressed or not.
std::unique_ptr<Recording> open_perf_data(InputStream& input);

}  // namespace forerun::perf
