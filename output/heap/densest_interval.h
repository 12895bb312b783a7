#pragma once

#include <chrono>
#include <optional>

#include "snapshot/heap_profile.h"

namespace forerun {

// The shortest sampling interval, in bytes, that another such recording could afford: its sampled
// objects fit the tables, and their number costs about 5% of a CPU. Nothing if that is no shorter
// than the sampler's default.
std::optional<uint64_t> densest_interval(const HeapProfile& profile,
                                         std::chrono::duration<double> recorded);

}  // namespace forerun
