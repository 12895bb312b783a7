// Bounds on input, each far above real use. docs/limits.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace forerun {

// Frames in one context of a profile or a snapshot. Code that walks such trees recurses.
inline constexpr size_t kDeepestContext = 4096;
// Functions inlined one in another.
inline constexpr size_t kDeepestInlining = 1024;

// One sample in a recording. perf's own records cannot hold more.
inline constexpr size_t kMostFramesInSample = 8192;
inline constexpr size_t kMostBranchesInSample = 4096;
inline constexpr size_t kLongestSampleText = 64 << 20;
// A weight or a count in a recording. It leaves room for sums.
inline constexpr uint64_t kLargestCount = uint64_t{1} << 48;

// The most that `stored` compressed bytes may claim to hold. Real data shrinks 3 to 30 times.
constexpr uint64_t largest_expansion_of(uint64_t stored) { return (16 << 20) + 1024 * stored; }

// A profile is read whole.
inline constexpr uint64_t kLargestProfile = uint64_t{1} << 32;

}  // namespace forerun
