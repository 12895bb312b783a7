#include "snapshot/snapshot.h"

#include <fmt/chrono.h>
#include <sys/utsname.h>

#include <algorithm>
#include <random>
#include <vector>

namespace forerun {
namespace {

// The same contexts, numbered depth first and by return address.
ContextTrie in_canonical_order(const ContextTrie& contexts) {
  struct Call {
    ContextId parent;
    ElfAddress return_address;
    ContextId context;

    auto operator<=>(const Call&) const = default;
  };
  std::vector<Call> calls;
  calls.reserve(contexts.size());
  for (uint32_t index = 1; index < contexts.size(); ++index) {
    const ContextId context{index};
    calls.push_back({contexts.parent(context), contexts.return_address(context), context});
  }
  std::ranges::sort(calls, std::greater());

  ContextTrie ordered(contexts.max_depth());
  std::vector<Call> pending;  // Their parents are ids in `ordered`.
  const auto push_callees = [&](ContextId context, ContextId renumbered) {
    for (const Call& call : std::ranges::equal_range(calls, context, std::greater(), &Call::parent))
      pending.push_back({renumbered, call.return_address, call.context});
  };
  push_callees(kRootContext, kRootContext);
  while (!pending.empty()) {
    const Call call = pending.back();
    pending.pop_back();
    push_callees(call.context, ordered.enter(call.parent, call.return_address));
  }
  return ordered;
}

}  // namespace

void Snapshot::add(Snapshot&& other) {
  if (other.end != Time()) begin = end == Time() ? other.begin : std::min(begin, other.begin);
  end = std::max(end, other.end);
  for (const auto& [name, count] : other.counters) counters[name] += count;
  if (timed.times.empty()) {
    timed = std::move(other.timed);
  } else {
    timed.add(other.timed);
  }
  heap.add(other.heap);
  for (auto& [build_id, samples] : other.binaries) {
    BinarySamples& sum = binaries[build_id];
    if (sum.path.empty() || (!samples.path.empty() && samples.path < sum.path))
      sum.path = samples.path;
    sum.by_method.merge(samples.by_method);  // Takes over the methods that are new here.
    for (const auto& [method, counts] : samples.by_method) sum.by_method[method].add(counts);
  }
}

void Snapshot::limit_rows(RowLimit limit_per_binary) {
  for (auto& [build_id, samples] : binaries) {
    for (auto& [method, counts] : samples.by_method) counts.limit_rows(limit_per_binary);
  }
}

void Snapshot::number_contexts_canonically() {
  for (auto& [build_id, samples] : binaries) {
    for (auto& [method, counts] : samples.by_method) {
      SampledCounts renumbered{{in_canonical_order(counts.execution.contexts)}};
      renumbered.execution.ranges.reserve(counts.execution.ranges.size());
      renumbered.execution.branches.reserve(counts.execution.branches.size());
      renumbered.add(counts);
      counts = std::move(renumbered);
    }
  }
}

Snapshot begin_snapshot() {
  std::random_device random;
  utsname system{};
  uname(&system);
  const Snapshot::Time now = std::chrono::system_clock::now();
  return {.id = fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random()),
          .host = system.nodename,
          .begin = now,
          .end = now};
}

std::string file_name_of(const Snapshot& snapshot) {
  const std::time_t begin = std::chrono::system_clock::to_time_t(snapshot.begin);
  return fmt::format("{:%Y%m%dT%H%M%SZ}-{:.12}.frs", fmt::gmtime(begin), snapshot.id);
}

}  // namespace forerun
