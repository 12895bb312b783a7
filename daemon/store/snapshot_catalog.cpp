#include "daemon/store/snapshot_catalog.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <map>

#include "base/error.h"
#include "base/file.h"
#include "base/hash_map.h"
#include "base/overwrite_guard.h"
#include "base/parallel.h"
#include "daemon/store/snapshot_files.h"

namespace forerun {
namespace {

namespace fs = std::filesystem;

// Each one's sum can grow as large as the whole.
constexpr unsigned kMaxAddingThreads = 8;

// As when a daemon's retention removes its oldest snapshot.
class FileGone : public Error {
 public:
  explicit FileGone(const fs::path& path)
      : Error(fmt::format("{} was removed before it could be read", path.string())) {}
};

MemoryMapping map_file(const fs::path& path) {
  const FileDescriptor fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!fd && errno == ENOENT && lstat(path.c_str(), &status) != 0) throw FileGone(path);
  if (!fd || fstat(fd.get(), &status) != 0) fail_errno("cannot read {}", path.string());
  if (!S_ISREG(status.st_mode)) fail("{} is not a regular file", path.string());
  return {fd.get(), static_cast<size_t>(status.st_size), PROT_READ, path.string()};
}

std::map<fs::path, size_t> by_file(const std::vector<SumChoice::Omission>& omissions,
                                   const std::vector<CatalogEntry>& entries) {
  std::map<fs::path, size_t> counts;
  for (const auto [index, snapshots] : omissions) counts[entries[index].file] += snapshots;
  return counts;
}

}  // namespace

SnapshotCatalog::SnapshotCatalog(const std::vector<fs::path>& sources, Snapshot::Time oldest) {
  const std::vector<fs::path> files = find_snapshot_files(sources, problems_);
  if (files.empty() && problems_.empty())
    fail("there is no snapshot (*.frs) in {}", sources.front().string());
  for (const fs::path& file : files) register_input(file);
  choose(index(files), oldest);
  if (entries_.empty()) fail_empty();
}

void SnapshotCatalog::fail_empty() const {
  std::vector<std::string> reasons = problems_;
  reasons.append_range(notes_);
  if (reasons.empty()) fail("all the snapshots are older than --since allows");
  fail("no snapshot can be used:\n  {}", fmt::join(reasons, "\n  "));
}

void SnapshotCatalog::read(const fs::path& file, const std::function<void(Bytes)>& use) {
  try {
    use(map_file(file).bytes());
  } catch (const Error& error) {
    const std::scoped_lock lock(mutex_);
    (dynamic_cast<const FileGone*>(&error) ? notes_ : problems_).emplace_back(error.what());
  }
}

std::vector<CatalogEntry> SnapshotCatalog::index(const std::vector<fs::path>& files) {
  std::vector<std::vector<SnapshotPart>> parts(files.size());
  parallel_for(files.size(), available_cpus(), [&](size_t index) {
    read(files[index], [&](Bytes bytes) { parts[index] = list_parts(bytes, files[index]); });
  });
  std::vector<CatalogEntry> entries;
  for (size_t index = 0; index < files.size(); ++index) {
    for (SnapshotPart& part : parts[index]) entries.push_back({files[index], std::move(part)});
  }
  return entries;
}

void SnapshotCatalog::choose(std::vector<CatalogEntry> all, Snapshot::Time oldest) {
  std::vector<const Origins*> sums;
  sums.reserve(all.size());
  for (const CatalogEntry& entry : all) sums.push_back(&entry.part.origins);
  const SumChoice choice = choose_sums(sums, oldest);
  for (const auto& [file, count] : by_file(choice.overlapping, all)) {
    problems_.push_back(
        fmt::format("{} of the snapshots in {}, which are summed with some that another merged "
                    "file holds too. Add their original files to use them.",
                    count, file.string()));
  }
  for (const auto& [file, count] : by_file(choice.straddling, all)) {
    notes_.push_back(
        fmt::format("left out {} of the snapshots in {}, which are summed with some that are older "
                    "than --since allows",
                    count, file.string()));
  }
  HashSet<Origin::Key> seen_keys;
  for (const size_t index : choice.chosen) {
    for (const Origin& origin : sums[index]->snapshots) seen_keys.insert(origin.key);
  }
  for (const Origins* sum : sums) {
    for (const Origin& origin : sum->snapshots) {
      if (seen_keys.insert(origin.key).second) excluded_.push_back(origin);
    }
  }
  for (const size_t index : choice.chosen) entries_.push_back(std::move(all[index]));
}

SnapshotSum SnapshotCatalog::add_up(std::span<const CatalogEntry> entries,
                                    const BuildIdFilter& is_wanted, RowLimit limit_per_binary) {
  const unsigned threads = std::min(available_cpus(), kMaxAddingThreads);
  std::vector<SnapshotSum> sums(std::clamp<size_t>(entries.size(), 1, threads));
  std::atomic<size_t> next = 0;
  parallel_for(sums.size(), threads, [&](size_t thread) {
    for (size_t index = next++; index < entries.size(); index = next++) {
      const CatalogEntry& entry = entries[index];
      read(entry.file, [&](Bytes bytes) {
        add_part(sums[thread].counts, bytes, entry.part, entry.file, is_wanted);
        sums[thread].counts.limit_rows(limit_per_binary);
        sums[thread].origins.add(entry.part.origins);
      });
    }
  });
  while (sums.size() > 1) {
    const size_t kept = (sums.size() + 1) / 2;
    parallel_for(sums.size() - kept, threads, [&](size_t index) {
      sums[index].counts.add(std::move(sums[kept + index].counts));
      sums[index].counts.limit_rows(limit_per_binary);
      sums[index].origins.add(sums[kept + index].origins);
    });
    sums.resize(kept);
  }
  SnapshotSum& sum = sums.front();
  const std::set<std::string>& hosts = sum.origins.hosts;
  sum.counts.id.clear();
  sum.counts.host = hosts.size() == 1 ? *hosts.begin() : fmt::format("{} hosts", hosts.size());
  sum.counts.number_contexts_canonically();
  return std::move(sum);
}

}  // namespace forerun
