#pragma once

#include <cstdint>
#include <string_view>

#include "daemon/import/recording.h"

namespace forerun::perf {

// Parses perf-script text that holds whole samples and no events.
void parse_samples(std::string_view text, uint64_t first_line, SampleSink& sink);

// Whether text may be split after this line without splitting a sample.
bool ends_sample(std::string_view line);

}  // namespace forerun::perf
