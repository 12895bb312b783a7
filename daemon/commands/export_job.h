#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/file.h"
#include "daemon/commands/profile_failure.h"
#include "daemon/commands/snapshot_sources.h"
#include "output/heap/coldness.h"
#include "output/profile_options.h"
#include "output/report/stack_profile.h"
#include "symbolize/build_finder.h"

namespace forerun {

class ExportJob;

// Loads what it needs through the job, and ends with ExportJob::write_profile().
using ExportFormat = void (*)(ExportJob&);

struct ExportOptions {
  SnapshotSelection snapshots;
  BinaryPaths binary;  // Its `binary` may be a build id instead, or empty.
  std::vector<std::filesystem::path> debug_folders;
  std::filesystem::path output;
  ExportFormat format = nullptr;
  Measure measure = Measure::kCpuTime;
  bool raw_counts = false;
  ProfileOptions profile;
  std::chrono::duration<double> cold_lifetime = kColdLifetime;
};

// The steps that all of `export`'s formats share. `options` must outlive it.
class ExportJob {
 public:
  explicit ExportJob(const ExportOptions& options);

  const ExportOptions& options() const { return options_; }
  BuildFinder& finder() { return finder_; }

  bool has_binary() const { return !build_id_.empty(); }
  // Of the binary that the user chose. Throws if there is none.
  const std::string& build_id() const;

  // Adds up the selected snapshots, and names those that had to be skipped. Call it once.
  const MergedSnapshots& load(const BuildIdFilter& is_wanted);
  // What was loaded for the chosen binary. Throws, listing the builds present, if it is absent.
  const BinarySamples& samples() const;
  // The chosen binary with its debug file. `recorded_path` is where a snapshot saw it.
  Binary open_binary(const std::string& recorded_path);

  // Replaces the output. Until then, an existing file is untouched.
  void write(std::string_view bytes);

  // Like write(), but follows commit_profile() if `bytes` is empty, if the recording lost most of
  // its samples, or if there is a `failure`.
  void write_profile(std::string_view bytes, std::optional<ProfileFailure> failure = std::nullopt);

  int exit_status() const { return merged_.exit_status(); }

 private:
  const ExportOptions& options_;
  OutputFile output_;
  BuildFinder finder_;
  std::string build_id_;
  MergedSnapshots merged_;
};

}  // namespace forerun
