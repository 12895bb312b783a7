#pragma once

#include <string_view>
#include <vector>

#include "daemon/import/recording.h"

namespace forerun::perf {

inline constexpr std::string_view kEventMarker = "PERF_RECORD_";

// Appends what a line with kEventMarker says about a process's code, if anything. Returns false if
// the line is malformed.
bool parse_event_line(std::string_view line, std::vector<ProcessEvent>& events);

}  // namespace forerun::perf
