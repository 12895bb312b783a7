#pragma once

#include <span>

#include "daemon/capture/code_files.h"
#include "daemon/capture/sample_decoder.h"
#include "daemon/capture/sampler.h"
#include "snapshot/timed_stacks.h"

namespace forerun {

// Interns a walked user stack, innermost frame first, below `caller`. Unless `starts_at_call` is
// set, the first frame is an interrupted instruction, and only the others are return addresses.
StackId enter_user_frames(StackTable& stacks, StackId caller, const CodeFiles& files,
                          std::span<const code_location> frames, bool starts_at_call = false);

// Folds every sample, of user and kernel mode, into timed stacks.
class StackCollector {
 public:
  explicit StackCollector(const Sampler& sampler) : sampler_(sampler) {}

  void add(const RawSample& raw, const CodeFiles& files, uint64_t cpu_ns);
  // Everything since the last call. It leaves no state behind.
  TimedStacks take();
  size_t memory_bytes() const;

 private:
  TextId kernel_function_at(uint64_t address);
  TextId cgroup_path(uint64_t id);

  const Sampler& sampler_;
  TimedStacks timed_;
  HashMap<uint64_t, TextId> kernel_functions_;
  HashMap<uint64_t, TextId> cgroup_paths_;
};

}  // namespace forerun
