#pragma once

#include <filesystem>
#include <string>

#include "daemon/commands/snapshot_sources.h"
#include "output/profile_options.h"
#include "symbolize/binary.h"

namespace forerun {

enum class ExportFormat : uint8_t { kExtbinary, kText, kBolt, kCounts };

struct ExportOptions {
  SnapshotSelection snapshots;
  BinaryPaths binary;  // Its `binary` may be a build id instead.
  std::filesystem::path output;
  ExportFormat format = ExportFormat::kExtbinary;
  bool raw_counts = false;
  ProfileOptions profile;
};

// Returns the exit status.
int run_export(ExportOptions options);

}  // namespace forerun
