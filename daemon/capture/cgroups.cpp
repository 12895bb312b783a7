#include "daemon/capture/cgroups.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/error.h"
#include "daemon/capture/attachment.h"

namespace forerun {
namespace {

namespace fs = std::filesystem;

fs::path cgroup_root() {
  if (const auto root = find_cgroup_mount()) return *root;
  fail("units cannot be found, since cgroup v2 is not mounted under /sys/fs/cgroup");
}

// Only slices and users' own managers hold units, which keeps the search short.
void find_units(const fs::path& folder, const std::vector<std::string>& patterns,
                std::vector<fs::path>& found) {
  std::error_code error;  // Cgroups come and go.
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (std::error_code gone; !entry->is_directory(gone)) continue;
    const std::string name = entry->path().filename();
    if (std::ranges::any_of(patterns, [&](const std::string& pattern) {
          return fnmatch(pattern.c_str(), name.c_str(), FNM_NOESCAPE) == 0;
        })) {
      found.push_back(entry->path());
    } else if (name.ends_with(".slice") || name.starts_with("user@")) {
      find_units(entry->path(), patterns, found);
    }
  }
}

bool is_within(const fs::path& inner, const fs::path& outer) {
  return std::mismatch(outer.begin(), outer.end(), inner.begin(), inner.end()).first == outer.end();
}

}  // namespace

// systemd mounts it at one of these.
std::optional<fs::path> find_cgroup_mount() {
  for (const char* path : {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"}) {
    if (is_cgroup(path)) return path;
  }
  return std::nullopt;
}

void check_selection(const CgroupSelection& selection) {
  for (const fs::path& folder : selection.folders) {
    fs::path existing = folder;
    while (!fs::exists(existing)) existing = existing.parent_path();
    if (!is_cgroup(existing)) fail_as_no_cgroup(folder);
  }
  if (selection.folders.empty() && !selection.units.empty()) cgroup_root();
}

std::map<ino_t, fs::path> find_cgroups(const CgroupSelection& selection) {
  std::vector<fs::path> folders;
  for (const fs::path& given : selection.folders) {
    std::error_code missing;
    if (fs::path folder = fs::canonical(given, missing); !missing)
      folders.push_back(std::move(folder));
  }
  if (!selection.units.empty()) {
    if (selection.folders.empty()) folders.push_back(cgroup_root());
    for (const fs::path& parent : std::exchange(folders, {}))
      find_units(parent, selection.units, folders);
  }

  std::ranges::sort(folders);
  std::map<ino_t, fs::path> found;
  const fs::path* outer = nullptr;
  for (const fs::path& folder : folders) {
    struct stat status{};
    if ((outer != nullptr && is_within(folder, *outer)) || stat(folder.c_str(), &status) != 0)
      continue;
    found.emplace(status.st_ino, folder);
    outer = &folder;
  }
  return found;
}

}  // namespace forerun
