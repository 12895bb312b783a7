#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <set>
#include <span>

#include "daemon/capture/cgroups.h"

namespace forerun {

// The cgroups in which a process tree runs, which are the narrowest scope for per-CPU events.
//
// Processes stay in their cgroups, with one exception. Events on the root cgroup would interrupt
// the whole machine, so its processes move to a temporary child, provided that the root enables no
// controller: the child then has no limit, weight or accounting of its own.
class TargetCgroups {
 public:
  TargetCgroups() = default;
  TargetCgroups(const TargetCgroups&) = delete;
  TargetCgroups& operator=(const TargetCgroups&) = delete;
  ~TargetCgroups();

  void add_threads(std::span<const pid_t> threads);
  // For a kernel that has no perf events on these cgroups.
  void select_whole_machine() { mount_.reset(); }

  // The whole machine if the cgroup of any thread is not visible.
  CgroupSelection get_selection() const;

 private:
  bool move_out_of_root(pid_t thread);

  std::optional<std::filesystem::path> mount_ = find_cgroup_mount();
  std::set<std::filesystem::path> directories_;
  std::optional<std::filesystem::path> temporary_;
};

}  // namespace forerun
