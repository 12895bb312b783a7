#pragma once

#include <filesystem>
#include <functional>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "snapshot/encoding.h"

namespace forerun {

struct CatalogEntry {
  std::filesystem::path file;
  SnapshotPart part;
};

struct SnapshotSum {
  Snapshot counts;
  Origins origins;
};

// The parts of any mix of snapshot files and folders that hold each original snapshot once.
class SnapshotCatalog {
 public:
  // Checks every file. Leaves out snapshots that ended before `oldest`. Throws if none is left.
  SnapshotCatalog(const std::vector<std::filesystem::path>& sources, Snapshot::Time oldest);

  const std::vector<CatalogEntry>& entries() const { return entries_; }
  // The distinct snapshots in the sources that no entry holds.
  const std::vector<Origin>& get_excluded_snapshots() const { return excluded_; }

  // Reads in parallel. Memory holds a sum per thread, however many entries there are.
  SnapshotSum add_up(std::span<const CatalogEntry> entries, const BuildIdFilter& is_wanted,
                     RowLimit limit_per_binary = {});

  // What was wanted and could not be used, each with its file's name.
  const std::vector<std::string>& problems() const { return problems_; }
  // What was left out with nothing amiss, such as a sum that reaches back too far.
  const std::vector<std::string>& notes() const { return notes_; }
  // Throws all of those, for when they have left nothing.
  [[noreturn]] void fail_empty() const;

 private:
  // Keeps any Error as a problem or a note. Threads may call it at once.
  void read(const std::filesystem::path& file, const std::function<void(Bytes)>& use);
  std::vector<CatalogEntry> index(const std::vector<std::filesystem::path>& files);
  void choose(std::vector<CatalogEntry> all, Snapshot::Time oldest);

  std::vector<CatalogEntry> entries_;
  std::vector<Origin> excluded_;
  std::mutex mutex_;
  std::vector<std::string> problems_;
  std::vector<std::string> notes_;
};

}  // namespace forerun
