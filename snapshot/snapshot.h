#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>

#include "snapshot/heap_profile.h"
#include "snapshot/timed_stacks.h"
#include "unwind/sampled_counts.h"

namespace forerun {

// What makes a sample happen. Snapshots store these numbers.
enum class Trigger : uint8_t { kTimer, kInstructions, kTakenBranches };

// A way of sampling. Counts add up only within one; each has its own bias and its own unit.
struct Method {
  branch_source source = SOURCE_NONE;
  Trigger trigger = Trigger::kTimer;
  // Where run-ahead stops.
  uint32_t branch_limit = 0;
  uint32_t instruction_limit = 0;

  auto operator<=>(const Method&) const = default;
};

struct BinarySamples {
  std::string path;  // One place where it ran, for people.
  std::map<Method, SampledCounts> by_method;
};

// What was sampled over a span of time. It names code by build id and ELF address, so that making
// one needs no debug information.
struct Snapshot {
  using Time = std::chrono::sys_time<std::chrono::nanoseconds>;

  std::string id;  // Random, to recognise copies.
  std::string host;
  Time begin;
  Time end;
  // Samples taken and lost, and why traces and stacks ended.
  std::map<std::string, uint64_t> counters;
  std::map<std::string, BinarySamples> binaries;  // By build id.
  TimedStacks timed;
  HeapProfile heap;

  void add(Snapshot&& other);
  // See SampledCounts::limit_rows(). The result is for reading, and must not be stored.
  void limit_rows(RowLimit limit_per_binary);
  // Makes context ids, and so every profile, independent of the order in which sums were added.
  void number_contexts_canonically();
};

// An empty snapshot of this host, which begins now.
Snapshot begin_snapshot();

// A name that no other snapshot has, and that sorts by time.
std::string file_name_of(const Snapshot& snapshot);

}  // namespace forerun
