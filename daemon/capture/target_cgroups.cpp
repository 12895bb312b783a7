#include "daemon/capture/target_cgroups.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

namespace forerun {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kTemporaryCgroupPrefix = "forerun-record-";

// Relative to the mount. There is none for a thread that has exited.
std::optional<fs::path> read_thread_cgroup(pid_t thread) {
  std::ifstream file(fmt::format("/proc/{}/cgroup", thread));
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("0::/") && !line.ends_with(" (deleted)")) return line.substr(4);
  }
  return std::nullopt;
}

// The root of a cgroup namespace has limits, and unlike the real root it has a cgroup.type.
bool is_root_without_controllers(const fs::path& directory) {
  std::string controller;
  return !fs::exists(directory / "cgroup.type") &&
         !(std::ifstream(directory / "cgroup.subtree_control") >> controller);
}

bool move_process(pid_t pid, const fs::path& directory) {
  return static_cast<bool>(std::ofstream(directory / "cgroup.procs") << pid << std::flush);
}

// A recorder that was killed leaves its cgroup behind. rmdir() fails unless it is empty.
void remove_stale_cgroups(const fs::path& root) {
  for (const fs::directory_entry& entry : fs::directory_iterator(root)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(kTemporaryCgroupPrefix) &&
        !fs::exists("/proc/" + name.substr(kTemporaryCgroupPrefix.size()))) {
      rmdir(entry.path().c_str());
    }
  }
}

}  // namespace

// A process that forks meanwhile leaves a child behind, hence the retries.
TargetCgroups::~TargetCgroups() {
  constexpr int kMaxAttempts = 10;
  for (int attempt = 0; temporary_ && attempt < kMaxAttempts; ++attempt) {
    std::ifstream processes(*temporary_ / "cgroup.procs");
    for (pid_t pid = 0; processes >> pid;) {
      if (pid != 0) move_process(pid, temporary_->parent_path());
    }
    if (rmdir(temporary_->c_str()) == 0 || errno != EBUSY) break;
  }
}

void TargetCgroups::add_threads(std::span<const pid_t> threads) {
  for (const pid_t thread : threads) {
    const std::optional<fs::path> cgroup = mount_ ? read_thread_cgroup(thread) : std::nullopt;
    if (!cgroup || (cgroup->empty() && move_out_of_root(thread))) continue;
    const fs::path directory = *mount_ / *cgroup;
    const bool is_visible = !cgroup->native().starts_with("..") && fs::exists(directory);
    if (read_thread_cgroup(thread) != cgroup) continue;  // It has exited or moved meanwhile.
    if (is_visible) {
      directories_.insert(directory);
    } else {
      select_whole_machine();
    }
  }
}

CgroupSelection TargetCgroups::get_selection() const {
  return mount_ ? CgroupSelection{{directories_.begin(), directories_.end()}} : CgroupSelection();
}

bool TargetCgroups::move_out_of_root(pid_t thread) {
  if (!is_root_without_controllers(*mount_)) return false;
  if (!temporary_) remove_stale_cgroups(*mount_);
  temporary_ = *mount_ / fmt::format("{}{}", kTemporaryCgroupPrefix, getpid());
  mkdir(temporary_->c_str(), 0755);
  if (!move_process(thread, *temporary_)) return false;
  directories_.insert(*temporary_);
  return true;
}

}  // namespace forerun
