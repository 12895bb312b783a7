// Profiles that name code by ELF address, and so need no debug information.
#pragma once

#include <string>

#include "unwind/execution_counts.h"

namespace forerun {

// What `llvm-bolt --pa` reads: branches and fall-through ranges, summed over contexts.
std::string format_bolt_profile(const ExecutionCounts& counts);

// A JSON object per line for each range and branch, with its context.
std::string format_counts(const ExecutionCounts& counts);

}  // namespace forerun
