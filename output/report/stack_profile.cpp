#include "output/report/stack_profile.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace forerun {
namespace {

std::vector<bool> stacks_through(StackTable& stacks, const std::string& build_id) {
  std::vector<bool> passes(stacks.stack_count(), build_id.empty());
  const TextId name = stacks.intern(build_id);
  for (uint32_t index = 1; index < passes.size(); ++index) {
    const StackFrame& frame = stacks.frame(stacks.innermost(StackId{index}));
    passes[index] = passes[index_of(stacks.caller(StackId{index}))] ||
                    (frame.kind == FrameKind::kBinary && frame.name == name);
  }
  return passes;
}

uint64_t whole(double estimate) { return std::max(std::llround(estimate), 0LL); }

}  // namespace

uint64_t StackProfile::total(Measure measure) const {
  uint64_t sum = 0;
  for (const StackRow& row : rows) sum += row[measure];
  return sum;
}

StackProfile select_stacks(const Snapshot& snapshot, const std::string& build_id) {
  StackProfile profile{snapshot.timed.stacks};
  const std::vector<StackId> heap_stacks = profile.stacks.add(snapshot.heap.stacks).stacks;
  const std::vector<bool> is_selected = stacks_through(profile.stacks, build_id);

  for (const auto& [key, time] : snapshot.timed.times) {
    if (is_selected[index_of(key.stack)])
      profile.rows.push_back({key, {time.samples, time.cpu_ns}});
  }
  std::ranges::sort(profile.rows, {}, &StackRow::key);
  for (const auto& [context, totals] : snapshot.heap.totals()) {
    const StackId stack = heap_stacks[index_of(context.stack)];
    if (!is_selected[index_of(stack)]) continue;
    const HeapAmount &allocated = totals.allocated, live = totals.live_amount();
    profile.rows.push_back({{stack},
                            {0, 0, whole(allocated.objects), whole(allocated.bytes),
                             whole(live.objects), whole(live.bytes)}});
    profile.heap[{stack, context.allocator}] = totals;
  }
  return profile;
}

std::string_view unit_of(std::string_view cgroup) {
  std::string_view unit = cgroup == "/" ? "" : cgroup;
  while (!cgroup.empty()) {
    const std::string_view name = take_until(cgroup, "/");
    if (name.ends_with(".service") || name.ends_with(".scope")) unit = name;
  }
  return unit;
}

}  // namespace forerun
