// What the daemon keeps in its store beside the snapshots. All of it can be made again.
#pragma once

#include <filesystem>
#include <string_view>

#include "base/file.h"

namespace forerun {

inline constexpr std::string_view kStatusFile = "status.json";
inline constexpr std::string_view kMetricsFile = "metrics.prom";
inline constexpr std::string_view kLedgerFile = "binaries.json";
inline constexpr std::string_view kProfileFolder = "profiles";

// These say what ran on the host, which is not for every user to read.
inline constexpr mode_t kStoreFileMode = 0640;

// Readers see the old file or the new one. It does not wait for the disk, as a snapshot must.
inline void replace_file(const std::filesystem::path& path, std::string_view bytes,
                         mode_t mode = kStoreFileMode) {
  OutputFile file(path, mode, OutputFile::Disposable());
  file.write(bytes);
  file.commit();
}

}  // namespace forerun
