#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "daemon/import/recording.h"

namespace forerun::testing {

// A whole recording in memory.
struct LoadedRecording {
  std::vector<perf::CodeMapped> mappings;
  std::vector<perf::RecordedSample> samples;

  static LoadedRecording from_script(const std::filesystem::path& path);
  static LoadedRecording from_data(const std::filesystem::path& path);

  // Moves everything to another process and `distance` bytes up.
  LoadedRecording in_process(int pid, uint64_t distance = 0) const;
  void append(const LoadedRecording& other);

  // What `perf record -b -g` would have written. The mappings come last, as from a CPU that perf
  // drained late, but with the earliest times.
  std::string as_perf_data() const;
};

}  // namespace forerun::testing
