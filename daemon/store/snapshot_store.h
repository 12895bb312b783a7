#pragma once

#include <chrono>
#include <deque>
#include <filesystem>
#include <optional>
#include <string>

#include "base/file.h"
#include "snapshot/snapshot.h"

namespace forerun {

// The newest snapshot is kept whatever these say.
struct Retention {
  // Counts only time in which a daemon ran, so that a clock step cannot empty the store.
  std::chrono::duration<double> max_age = std::chrono::days(7);
  uint64_t max_bytes = uint64_t{1} << 30;
};

struct StoreUsage {
  uint64_t snapshots = 0;
  uint64_t bytes = 0;
  uint64_t waiting = 0;  // Snapshots in memory, which the disk has refused so far.
  uint64_t dropped = 0;  // Those given up, since this object was made, because too many waited.
};

// A daemon's folder, whose snapshots are in `snapshots/`. Each appears whole and durable or not at
// all, and is never written again. One thread at a time may use a store.
class SnapshotStore {
 public:
  // Creates the folder, and removes the partial files that a killed daemon left anywhere in it.
  // Throws if another process has the store. Forked children do not inherit that claim.
  explicit SnapshotStore(const std::filesystem::path& folder, Retention retention = {});

  const std::filesystem::path& folder() const { return folder_; }
  const StoreUsage& usage() const { return usage_; }

  // Writes the snapshot, applies the retention and returns the new file. If the disk refuses, this
  // throws, and the next call writes that snapshot too: do not pass it again.
  std::filesystem::path save(const Snapshot& snapshot);

  // Recreates and locks whatever was deleted of the store. Throws if that fails, or if another
  // process has locked the new store. save() calls it too.
  void restore();
  // Whether the whole store was recreated since the last call.
  bool take_recreated_flag() { return std::exchange(was_recreated_, false); }

  // Applies it at once.
  void set_retention(Retention retention);

 private:
  // A reading of the store's own clock, which runs only while a daemon has the store. It ends each
  // file's name, and so orders the files and survives restarts.
  using Tick = std::chrono::milliseconds;

  struct Unwritten {
    std::filesystem::path path;
    std::string bytes;
  };

  Tick next_tick();
  void write_waiting();
  void limit_waiting();
  void apply_retention();

  std::filesystem::path folder_;
  std::filesystem::path snapshots_;
  FileDescriptor lock_;
  FileDescriptor parent_lock_;
  bool was_recreated_ = false;
  Retention retention_;
  Tick last_tick_{};
  std::chrono::steady_clock::time_point last_tick_time_ = std::chrono::steady_clock::now();
  std::deque<Unwritten> waiting_;
  StoreUsage usage_;
};

// The process that has the store, or 0 if that is in another PID namespace. The daemon itself must
// not ask: closing the lock file would end its claim.
std::optional<pid_t> store_owner(const std::filesystem::path& folder);

}  // namespace forerun
