#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <vector>

#include "snapshot/encoding.h"

namespace forerun {

// A snapshot says what ran on the host, which is not for every user to read.
inline constexpr mode_t kSnapshotMode = 0640;

// The exit status of a command that did its work without some of its input.
inline constexpr int kSomeSnapshotsSkipped = 3;

// Making a profile takes about 750 bytes for each.
inline constexpr size_t kDefaultMaxRows = 2'000'000;

struct SnapshotSelection {
  std::vector<std::filesystem::path> sources;  // Snapshot files, and folders that hold some.
  std::optional<std::chrono::duration<double>> since;
  RowLimit row_limit{kDefaultMaxRows};  // For each binary.

  // Snapshots that ended before this are not selected.
  Snapshot::Time oldest() const;
};

void print_omissions(const std::vector<std::string>& problems,
                     const std::vector<std::string>& notes);

// Says so if `samples` had its contexts shortened.
std::optional<std::string> describe_shortening(const BinarySamples& samples);

struct MergedSnapshots {
  Snapshot sum;
  size_t count = 0;                          // Of original snapshots.
  std::chrono::duration<double> recorded{};  // The sum of their lengths.
  std::vector<std::string> problems;         // What had to be skipped.
  std::vector<std::string> notes;

  void print_problems() const { print_omissions(problems, notes); }
  int exit_status() const { return problems.empty() ? 0 : kSomeSnapshotsSkipped; }
};

// Adds up the selected snapshots, each of them once. Throws if none can be read.
MergedSnapshots merge_snapshots(const SnapshotSelection& selection, const BuildIdFilter& is_wanted);

}  // namespace forerun
