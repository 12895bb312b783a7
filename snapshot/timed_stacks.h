#pragma once

#include <cstdint>
#include <string>

#include "snapshot/stack_table.h"

namespace forerun {

struct LabelledStack {
  StackId stack = kEmptyStack;
  TextId process = kEmptyText;  // The name of its main thread. PIDs would keep sums from merging.
  TextId cgroup = kEmptyText;   // A path in the v2 hierarchy.

  auto operator<=>(const LabelledStack&) const = default;
  friend size_t hash_value(const LabelledStack& key) {
    return hash_words(key.stack, key.process, key.cgroup);
  }
};

struct SampledTime {
  uint64_t samples = 0;
  uint64_t cpu_ns = 0;

  bool operator==(const SampledTime&) const = default;
  SampledTime& operator+=(const SampledTime& other) {
    samples += other.samples;
    cpu_ns += other.cpu_ns;
    return *this;
  }
};

// Where the time went, as sampled, in user and kernel mode. It is for people: clang's profiles come
// from each binary's SampledCounts.
struct TimedStacks {
  StackTable stacks;
  HashMap<LabelledStack, SampledTime> times;

  void add(const TimedStacks& other);
  size_t memory_bytes() const;

  std::string encode() const;
  static TimedStacks decode(ByteReader in);
};

}  // namespace forerun
