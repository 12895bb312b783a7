// CPU time and heap use over one table of stacks: what every view for people is made from.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "snapshot/snapshot.h"

namespace forerun {

enum class Measure : uint8_t {
  kSamples,
  kCpuTime,
  kAllocatedObjects,
  kAllocatedBytes,
  kLiveObjects,
  kLiveBytes,
};

// Named as pprof's own profiles are, in the order of Measure.
struct MeasureName {
  std::string_view type;
  std::string_view unit;
};
inline constexpr MeasureName kMeasureNames[] = {
    {"samples", "count"},     {"cpu", "nanoseconds"},     {"alloc_objects", "count"},
    {"alloc_space", "bytes"}, {"inuse_objects", "count"}, {"inuse_space", "bytes"}};

struct StackRow {
  LabelledStack key;  // Allocations have no labels.
  std::array<uint64_t, std::size(kMeasureNames)> values{};

  uint64_t operator[](Measure measure) const { return values[index_of(measure)]; }
};

struct StackProfile {
  StackTable stacks;
  std::vector<StackRow> rows;
  std::map<HeapContext, HeapTotals> heap;

  uint64_t total(Measure measure) const;
};

// Takes the stacks that pass through the binary `build_id`, or all if that is empty. The time that
// a binary's calls spend in libraries and the kernel thus stays with it.
StackProfile select_stacks(const Snapshot& snapshot, const std::string& build_id);

// The innermost systemd service or scope in a cgroup's path; without one, the path. Empty for the
// root.
std::string_view unit_of(std::string_view cgroup);

}  // namespace forerun
