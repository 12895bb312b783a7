#include "snapshot/timed_stacks.h"

#include <algorithm>

namespace forerun {

void TimedStacks::add(const TimedStacks& other) {
  const StackTable::Renumbering here = stacks.add(other.stacks);
  for (const auto& [key, time] : other.times) {
    times[{here.stacks[index_of(key.stack)], here.texts[index_of(key.process)],
           here.texts[index_of(key.cgroup)]}] += time;
  }
}

size_t TimedStacks::memory_bytes() const {
  return stacks.memory_bytes() + times.bucket_count() * (sizeof(*times.begin()) + 1);
}

std::string TimedStacks::encode() const {
  std::vector<LabelledStack> keys;
  keys.reserve(times.size());
  for (const auto& [key, time] : times) keys.push_back(key);
  std::ranges::sort(keys);

  ByteWriter out;
  stacks.encode(out);
  out.uleb(keys.size());
  StackId previous = kEmptyStack;
  for (const LabelledStack& key : keys) {
    out.uleb(index_of(key.stack) - index_of(previous));
    out.uleb(index_of(key.process));
    out.uleb(index_of(key.cgroup));
    out.uleb(times.at(key).samples);
    out.uleb(times.at(key).cpu_ns);
    previous = key.stack;
  }
  return std::move(out).data();
}

TimedStacks TimedStacks::decode(ByteReader in) {
  TimedStacks timed{StackTable::decode(in)};
  size_t stack = 0;
  for (uint64_t left = in.uleb(); left > 0; --left) {
    stack += index_of(timed.stacks.read_stack_id(in));
    if (stack >= timed.stacks.stack_count()) in.fail_at("names a missing stack");
    const LabelledStack key{static_cast<StackId>(stack), timed.stacks.read_text_id(in),
                            timed.stacks.read_text_id(in)};
    timed.times[key] += {in.uleb(), in.uleb()};
  }
  return timed;
}

}  // namespace forerun
