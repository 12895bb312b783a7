#include "daemon/store/snapshot_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "base/error.h"

namespace forerun {
namespace {

namespace fs = std::filesystem;

// Sync tools keep their partial copies under hidden names.
bool is_passed_over(const fs::path& name) {
  return name.native().starts_with('.') || name == "lost+found";
}

}  // namespace

std::vector<fs::path> find_snapshot_files(const std::vector<fs::path>& sources,
                                          std::vector<std::string>& problems) {
  std::vector<fs::path> files, folders;
  struct stat status{};
  for (const fs::path& source : sources) {
    if (stat(source.c_str(), &status) != 0) fail_errno("cannot read {}", source.string());
    (S_ISDIR(status.st_mode) ? folders : files).push_back(source);
  }
  std::set<std::pair<dev_t, ino_t>> visited;  // Symbolic links are followed, and may form cycles.
  while (!folders.empty()) {
    const fs::path folder = std::move(folders.back());
    folders.pop_back();
    if (stat(folder.c_str(), &status) == 0 && !visited.emplace(status.st_dev, status.st_ino).second)
      continue;
    std::error_code error, ignored;
    for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
      if (is_passed_over(entry->path().filename())) continue;
      if (entry->is_directory(ignored)) {
        folders.push_back(entry->path());
      } else if (entry->path().extension() == ".frs") {
        files.push_back(entry->path());
      }
    }
    if (error)
      problems.push_back(fmt::format("cannot read {}: {}", folder.string(), error.message()));
  }
  std::ranges::sort(files);
  files.erase(std::ranges::unique(files).begin(), files.end());
  return files;
}

}  // namespace forerun
