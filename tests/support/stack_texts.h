#pragma once

#include <fmt/core.h>

#include <map>
#include <string>

#include "snapshot/timed_stacks.h"

namespace forerun::testing {

// Keyed by "cgroup;process;outermost frame;...;innermost frame".
inline std::map<std::string, uint64_t> samples_by_text(const TimedStacks& timed) {
  const StackTable& stacks = timed.stacks;
  std::map<std::string, uint64_t> samples;
  for (const auto& [key, time] : timed.times) {
    std::string frames;
    for (StackId stack = key.stack; stack != kEmptyStack; stack = stacks.caller(stack)) {
      const StackFrame& frame = stacks.frame(stacks.innermost(stack));
      frames.insert(0,
                    frame.kind == FrameKind::kBinary
                        ? fmt::format(";{}+{:x}", stacks.path_of(frame.name), frame.address.value)
                        : ";" + stacks.text(frame.name));
    }
    samples[fmt::format("{};{}{}", stacks.text(key.cgroup), stacks.text(key.process), frames)] +=
        time.samples;
  }
  return samples;
}

}  // namespace forerun::testing
