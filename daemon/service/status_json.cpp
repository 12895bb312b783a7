#include <nlohmann/json.hpp>

#include "base/error.h"
#include "daemon/service/status.h"

namespace forerun {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BinaryStatus, path, build_id, samples, samples_wanted,
                                   has_enough_samples, profile, profile_problem)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProblemStatus, time, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Status, running, started, updated, whole_machine, cgroups, units,
                                   executables, branch_source, frequency_hz, max_frequency_hz,
                                   samples, kernel_samples, lost, trace_ends, stack_ends,
                                   table_resets, cpu_share, cpu_budget_share, cpu_seconds,
                                   memory_bytes, memory_budget_bytes, snapshots, snapshot_bytes,
                                   snapshots_early, snapshots_waiting, snapshots_dropped,
                                   last_snapshot, profile_window_seconds, binaries, problems)

std::string to_json_text(const Status& status) {
  return nlohmann::json(status).dump(1, ' ', true, nlohmann::json::error_handler_t::replace) + "\n";
}

Status parse_status(const std::string& json, const std::string& name) {
  try {
    return nlohmann::json::parse(json).get<Status>();
  } catch (const nlohmann::json::exception&) {
    fail("{} is damaged, or from another version of forerun. A running daemon writes it anew.",
         name);
  }
}

}  // namespace forerun
