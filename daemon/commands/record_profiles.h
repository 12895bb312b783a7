// The profiles that `record` writes. Every binary is parsed in a sandbox.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>

#include "daemon/capture/code_files.h"
#include "snapshot/snapshot.h"

namespace forerun {

// The executable of the command or process that is recorded.
struct TargetBuild {
  std::string name;
  std::string build_id;
  bool has_profile_metadata = false;
  std::string warning;  // What the build lacks, if anything.
};

// Returns nothing for a script, or for a file that exec will report.
std::optional<TargetBuild> inspect_target_build(const std::filesystem::path& executable,
                                                const std::string& name);

struct RecordProfileOptions {
  std::filesystem::path output_directory;
  std::chrono::duration<double> cold_lifetime;
  bool uses_default_heap_sampler = false;
  std::optional<TargetBuild> target;
};

// Writes the profiles of the binaries that can use one, and prints the outcome for each. A failure
// costs only its own file. Stops once `cancel_fd` is readable. Returns whether all succeeded.
bool write_record_profiles(Snapshot snapshot, const CodeFiles& files,
                           const RecordProfileOptions& options, int cancel_fd);

}  // namespace forerun
