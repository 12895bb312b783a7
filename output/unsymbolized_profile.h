#pragma once

#include <string>

#include "output/profile_options.h"
#include "symbolize/binary.h"
#include "unwind/execution_counts.h"

namespace forerun {

// The counts in llvm-profgen's unsymbolized form, with `base` taken off each address.
std::string make_unsymbolized_profile(const Binary& binary, ExecutionCounts counts, ElfAddress base,
                                      const ProfileOptions& options);

}  // namespace forerun
