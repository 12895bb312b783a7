#pragma once

#include <map>
#include <vector>

#include "daemon/capture/attachment.h"
#include "daemon/capture/cgroups.h"

namespace forerun {

// Keeps the sampler attached while CPUs and cgroups come and go, and while the rate changes.
class CpuEvents {
 public:
  explicit CpuEvents(const Sampler& sampler) : sampler_(sampler) {}

  // Reopens whatever is out of date. If it throws, the next call tries again.
  void update(const SamplingPlan& plan, const CgroupSelection& selection);
  // What it was attached to can still be asked.
  void detach();

  size_t online_cpus() const { return cpus_.size(); }
  bool covers_whole_machine() const { return attached_.contains(kWholeMachine); }
  std::vector<std::filesystem::path> cgroups() const;

 private:
  static constexpr ino_t kWholeMachine = 0;

  struct Attached {
    std::filesystem::path cgroup;
    Links links;
    uint64_t period = 0;
    bool has_all_cpus = false;
  };

  const Sampler& sampler_;
  std::vector<ino_t> cpus_;
  std::map<ino_t, Attached> attached_;
};

}  // namespace forerun
