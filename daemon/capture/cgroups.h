#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace forerun {

// With both, the units within those folders.
struct CgroupSelection {
  std::vector<std::filesystem::path> folders;
  std::vector<std::string> units;  // Shell patterns.

  bool operator==(const CgroupSelection&) const = default;
  bool is_whole_machine() const { return folders.empty() && units.empty(); }
};

// Where cgroup v2 is mounted, if it is.
std::optional<std::filesystem::path> find_cgroup_mount();

// Throws unless each folder is in the cgroup v2 tree. It need not exist yet.
void check_selection(const CgroupSelection& selection);

// The selected cgroups that exist now, none inside another, by an id that a cgroup does not keep if
// it is made again under the same name, as it is when its unit restarts.
std::map<ino_t, std::filesystem::path> find_cgroups(const CgroupSelection& selection);

}  // namespace forerun
