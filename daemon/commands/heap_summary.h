// What to tell a person about heap profiles.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <string>

#include "output/heap/allocation_contexts.h"

namespace forerun {

// How the allocations were seen, and what that leaves out. It takes a snapshot's counters.
std::string summarise_heap_capture(const std::map<std::string, uint64_t>& counters);

struct HeapSummaryOptions {
  std::chrono::duration<double> recorded;
  std::chrono::duration<double> cold_lifetime;
};

// The cold contexts with their evidence, or why there are none.
std::string summarise_heap_profile(const AllocationContexts& contexts,
                                   const HeapSummaryOptions& options);

// The options for a closer look at a program that ran with the sampler's default interval.
std::string heap_detail_advice(const HeapProfile& profile, std::chrono::duration<double> recorded);

// The flags with which clang uses the profile, and the allocator that its hints need.
std::string heap_build_advice(const std::filesystem::path& profile,
                              std::chrono::duration<double> cold_lifetime);

}  // namespace forerun
