#include "daemon/capture/stack_collector.h"

#include <cstring>
#include <utility>

namespace forerun {

StackId enter_user_frames(StackTable& stacks, StackId caller, const CodeFiles& files,
                          std::span<const code_location> frames, bool starts_at_call) {
  BinaryId binary = kNoBinary;
  TextId build_id = kEmptyText;
  for (size_t depth = frames.size(); depth-- > 0;) {
    code_location location = frames[depth];
    if (depth > 0 || starts_at_call) --location.offset;
    const CodeAddress code = files.resolve(location);
    if (code.binary == kNoBinary) {
      caller = stacks.enter(caller, {FrameKind::kUnknown});
      continue;
    }
    if (code.binary != binary) {
      binary = code.binary;
      const CodeFile& file = *files.find(location.file);
      build_id = stacks.intern_binary(file.build_id(), file.path());
    }
    caller = stacks.enter(caller, {FrameKind::kBinary, build_id, code.address});
  }
  return caller;
}

void StackCollector::add(const RawSample& raw, const CodeFiles& files, uint64_t cpu_ns) {
  StackTable& stacks = timed_.stacks;
  StackId stack = kEmptyStack;
  if (raw.header.stack_end != STACK_COMPLETE)
    stack = stacks.enter(stack, {FrameKind::kMissingCallers});
  stack = enter_user_frames(stacks, stack, files, raw.frames);
  for (size_t depth = raw.kernel_frames.size(); depth-- > 0;) {
    const uint64_t address = raw.kernel_frames[depth] - (depth > 0 ? 1 : 0);
    stack = stacks.enter(stack, {FrameKind::kKernel, kernel_function_at(address)});
  }
  if (raw.kernel_frames.empty() && (raw.header.flags & SAMPLE_IN_KERNEL))
    stack = stacks.enter(stack, {FrameKind::kKernel});

  const char* name = raw.header.process_name;
  const TextId process = stacks.intern({name, strnlen(name, sizeof raw.header.process_name)});
  timed_.times[{stack, process, cgroup_path(raw.header.cgroup)}] += {1, cpu_ns};
}

TimedStacks StackCollector::take() {
  kernel_functions_ = HashMap<uint64_t, TextId>();
  cgroup_paths_ = HashMap<uint64_t, TextId>();
  return std::exchange(timed_, {});
}

size_t StackCollector::memory_bytes() const {
  return timed_.memory_bytes() + (kernel_functions_.bucket_count() + cgroup_paths_.bucket_count()) *
                                     sizeof(*kernel_functions_.begin());
}

TextId StackCollector::kernel_function_at(uint64_t address) {
  const auto [entry, is_new] = kernel_functions_.try_emplace(address);
  if (is_new) entry->second = timed_.stacks.intern(sampler_.kernel_function_at(address));
  return entry->second;
}

TextId StackCollector::cgroup_path(uint64_t id) {
  TextId& path = cgroup_paths_[id];
  if (path == kEmptyText) path = timed_.stacks.intern(sampler_.cgroup_path(id));
  return path;
}

}  // namespace forerun
