// Stacks for other viewers.
#pragma once

#include <string>

#include "output/report/code_names.h"

namespace forerun {

// A gzipped profile.proto, with a sample type for each measure that has data.
std::string format_pprof(const StackProfile& profile, CodeNames& names, const Snapshot& snapshot);

// Lines like "unit;process;main;helper_[i];vfs_read_[k] 1016". Time is in microseconds.
std::string format_folded(const StackProfile& profile, CodeNames& names, Measure measure);

}  // namespace forerun
