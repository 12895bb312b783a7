#pragma once

#include <cstdint>

#include "daemon/capture/recorder.h"
#include "daemon/service/settings.h"

namespace forerun {

// The BPF maps have a fixed size and the sandbox has a limit. What grows is the counts, which a
// snapshot empties.
class MemoryBudget {
 public:
  // Make it before any BPF map is mapped, whose pages would pass for the program's.
  explicit MemoryBudget(const Settings& settings);

  uint64_t limit() const;
  uint32_t ring_bytes() const;
  SandboxLimits parser_limits() const;

  uint64_t usage(const Sampler& sampler, const Recorder& recorder) const;
  bool needs_snapshot(const Sampler& sampler, const Recorder& recorder) const;
  // Gives freed memory back to the kernel, and measures growth from here.
  void note_snapshot();

 private:
  const Settings& settings_;
  uint64_t cpus_;
  uint64_t program_bytes_;
  uint64_t heap_after_snapshot_ = 0;
};

}  // namespace forerun
