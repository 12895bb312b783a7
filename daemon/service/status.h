// What the daemon says of itself, in three forms. docs/production.md describes the fields.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace forerun {

struct BinaryStatus {
  std::string path;
  std::string build_id;
  uint64_t samples = 0;  // Within the profile window.
  uint64_t samples_wanted = 0;
  bool has_enough_samples = false;
  std::string profile;
  std::string profile_problem;
};

struct ProblemStatus {
  int64_t time = 0;
  std::string text;
};

// Times are Unix seconds. Counts are since the daemon started.
struct Status {
  bool running = false;
  int64_t started = 0;
  int64_t updated = 0;

  bool whole_machine = false;
  std::vector<std::string> cgroups;  // Those being sampled now.
  std::vector<std::string> units;
  std::vector<std::string> executables;

  std::string branch_source;
  uint32_t frequency_hz = 0;
  uint32_t max_frequency_hz = 0;
  uint64_t samples = 0;
  uint64_t kernel_samples = 0;
  std::map<std::string, uint64_t> lost;
  std::map<std::string, uint64_t> trace_ends;
  std::map<std::string, uint64_t> stack_ends;
  uint64_t table_resets = 0;

  double cpu_share = 0;
  double cpu_budget_share = 0;
  std::map<std::string, double> cpu_seconds;
  uint64_t memory_bytes = 0;
  uint64_t memory_budget_bytes = 0;

  uint64_t snapshots = 0;  // In the store.
  uint64_t snapshot_bytes = 0;
  uint64_t snapshots_early = 0;
  uint64_t snapshots_waiting = 0;
  uint64_t snapshots_dropped = 0;
  int64_t last_snapshot = 0;

  int64_t profile_window_seconds = 0;
  std::vector<BinaryStatus> binaries;  // The busiest first.
  std::vector<ProblemStatus> problems;
};

std::string to_json_text(const Status& status);
// Throws an Error that names `name` if the text is not a status.
Status parse_status(const std::string& json, const std::string& name);

// Prometheus's text format.
std::string to_metrics(const Status& status);

// A phrase for what is being sampled.
std::string describe_selection(const Status& status);

// For people. `now` is in Unix seconds.
std::string describe(const Status& status, int64_t now);

}  // namespace forerun
