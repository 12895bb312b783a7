#pragma once

#include <cstdint>
#include <vector>

#include "output/profile/profile_tree.h"

namespace forerun {

// How often the parent of `callee` called it. Both have samples.
uint64_t call_count(const ProfileNode& callee);

// The functions of a context tree, callers before callees. Calls made at most `cold_count` times do
// not constrain the order. With `sorts_cycles`, the hottest calls decide it within a cycle.
std::vector<Name> top_down_order(const ProfileNode& root, uint64_t cold_count, bool sorts_cycles);

}  // namespace forerun
