#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "daemon/capture/cgroups.h"
#include "daemon/capture/sampling_plan.h"
#include "daemon/heap/heap_options.h"
#include "output/heap/coldness.h"

namespace forerun {

struct RecordOptions {
  // The target: a command, a process or else cgroups, which may be the whole machine's.
  std::vector<std::string> command;
  std::optional<pid_t> pid;
  CgroupSelection cgroups;
  std::vector<std::string> executables;  // Patterns that narrow any target.

  std::optional<std::chrono::duration<double>> duration;
  SamplingRequest sampling;
  bool profiles_heap = false;
  HeapOptions heap;
  std::chrono::duration<double> cold_lifetime = kColdLifetime;
  std::filesystem::path folder = ".";
  std::optional<std::filesystem::path> trace_dump;
  std::optional<std::filesystem::path> statistics;
};

// Returns the exit status, which is the command's if there is one.
int run_record(const RecordOptions& options);

}  // namespace forerun
