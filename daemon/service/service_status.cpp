// How the service sums itself up.

#include <algorithm>

#include "daemon/commands/profile_advice.h"
#include "daemon/service/service.h"
#include "daemon/service/store_files.h"

namespace forerun {
namespace {

// With the causes that have not occurred, so that a metric does not appear from nowhere.
template <typename Cause, size_t N>
std::map<std::string, uint64_t> by_cause(const std::array<uint64_t, N>& counts) {
  std::map<std::string, uint64_t> named;
  for (size_t cause = 0; cause < N; ++cause) {
    if (const std::string_view key = name_of(static_cast<Cause>(cause)).key; !key.empty())
      named.emplace(key, counts[cause]);
  }
  return named;
}

}  // namespace

Status Service::gather_status() const {
  const Statistics& statistics = recorder_.statistics();
  const CpuUsage& cpu = sampling_->usage();
  const std::vector<std::filesystem::path> cgroups = sampling_->events().cgroups();
  Status status{.started = unix_seconds(started_),
                .updated = unix_seconds(std::chrono::system_clock::now()),
                .whole_machine = sampling_->events().covers_whole_machine(),
                .cgroups = {cgroups.begin(), cgroups.end()},
                .units = settings_.cgroups.units,
                .executables = settings_.executables,
                .branch_source = std::string(name_of(first_plan_.method.source)),
                .frequency_hz = sampling_->budget().frequency_hz(),
                .max_frequency_hz = settings_.sampling.frequency_hz,
                .samples = statistics.samples,
                .kernel_samples = statistics.kernel_samples,
                .lost = by_cause<Loss>(statistics.losses),
                .trace_ends = by_cause<trace_end>(statistics.trace_ends),
                .stack_ends = by_cause<stack_end>(statistics.stack_ends),
                .table_resets = statistics.table_resets,
                .cpu_share = sampling_->recent_share(),
                .cpu_budget_share = settings_.cpu_share,
                .cpu_seconds = {{"interrupts", cpu.interrupts.count()},
                                {"bpf", cpu.bpf.count()},
                                {"daemon", cpu.daemon.count()},
                                {"profiles", cpu.profiles.count()}},
                .memory_bytes = memory_.usage(sampler_, recorder_),
                .memory_budget_bytes = memory_.limit(),
                .snapshots = store_.usage().snapshots,
                .snapshot_bytes = store_.usage().bytes,
                .snapshots_early = early_snapshots_,
                .snapshots_waiting = store_.usage().waiting,
                .snapshots_dropped = store_.usage().dropped,
                .last_snapshot = unix_seconds(last_snapshot_),
                .profile_window_seconds = static_cast<int64_t>(settings_.profile_window.count()),
                .binaries = gather_binaries()};
  for (const ProblemLog::Problem& problem : problems_.latest())
    status.problems.push_back({unix_seconds(problem.last_time), problem.text});
  return status;
}

std::vector<BinaryStatus> Service::gather_binaries() const {
  constexpr size_t kMaxListed = 100;
  std::map<std::string, BinaryStatus> by_build_id;
  for (const auto& [build_id, account] : ledger_.accounts()) {
    by_build_id[build_id] = {.path = account.path,
                             .samples = account.samples(),
                             .samples_wanted = account.samples_wanted,
                             .profile = account.profile.empty()
                                            ? ""
                                            : settings_.store / kProfileFolder / account.profile,
                             .profile_problem = account.profile_problem};
  }
  for (uint32_t index = 0; index < recorder_.files().binary_count(); ++index) {
    if (const uint64_t samples = recorder_.open_samples(BinaryId{index}); samples > 0) {
      const CodeFile& file = recorder_.files().file_of(BinaryId{index});
      by_build_id[file.build_id()].path = file.path();
      by_build_id[file.build_id()].samples += samples;
    }
  }

  std::vector<BinaryStatus> binaries;
  for (auto& [build_id, binary] : by_build_id) {
    binary.build_id = build_id;
    binary.samples_wanted = std::max(binary.samples_wanted, kMinProfileSamples);
    binary.has_enough_samples =
        binary.samples >= binary.samples_wanted && binary.profile_problem.empty();
    binaries.push_back(std::move(binary));
  }
  std::ranges::stable_sort(binaries, std::greater(), &BinaryStatus::samples);
  binaries.resize(std::min(binaries.size(), kMaxListed));
  return binaries;
}

}  // namespace forerun
