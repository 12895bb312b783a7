#include <fmt/format.h>

#include <span>

#include "base/ids.h"
#include "base/printable.h"
#include "daemon/capture/statistics.h"
#include "daemon/commands/profile_advice.h"
#include "daemon/service/status.h"

namespace forerun {
namespace {

constexpr size_t kMaxBinaries = 20;
constexpr int64_t kStaleSeconds = 60;

std::string time_of(int64_t seconds) {
  return describe_duration(std::chrono::seconds(std::max<int64_t>(seconds, 0)));
}

std::string size_of(uint64_t bytes) {
  const auto size = static_cast<double>(bytes);
  return size < 1e6 ? fmt::format("{:.0f} kB", size / 1e3) : fmt::format("{:.1f} MB", size / 1e6);
}

std::string describe_losses(const Status& status) {
  std::vector<std::string> phrases;
  for (size_t cause = 0; cause < index_of(Loss::kCount); ++cause) {
    const CauseName name = name_of(static_cast<Loss>(cause));
    const auto lost = status.lost.find(std::string(name.key));
    if (lost != status.lost.end() && lost->second > 0)
      phrases.push_back(fmt::format("{} {}", lost->second, name.words));
  }
  return phrases.empty() ? "none" : fmt::format("{}", fmt::join(phrases, ", "));
}

std::string describe_snapshots(const Status& status, int64_t now) {
  std::string text = fmt::format("{} ({})", status.snapshots, size_of(status.snapshot_bytes));
  if (status.last_snapshot != 0)
    text += fmt::format(", the last {} ago", time_of(now - status.last_snapshot));
  if (status.snapshots_early != 0)
    text += fmt::format("; {} written early to free memory", status.snapshots_early);
  if (status.snapshots_waiting + status.snapshots_dropped != 0) {
    text += fmt::format("; the disk has refused {} that wait, and {} that were dropped",
                        status.snapshots_waiting, status.snapshots_dropped);
  }
  return text;
}

std::string describe_binaries(const Status& status) {
  if (status.binaries.empty()) return "";
  std::string text = fmt::format("\nIn the last {}:\n{:>9}  {:<6}  {:<16}  {}\n",
                                 time_of(status.profile_window_seconds), "Samples", "Enough",
                                 "Build id", "Binary");
  const size_t shown = std::min(status.binaries.size(), kMaxBinaries);
  for (const BinaryStatus& binary : std::span(status.binaries).first(shown)) {
    const std::string enough =
        !binary.profile_problem.empty() ? "failed"
        : binary.has_enough_samples
            ? "yes"
            : fmt::format("{}%",
                          100 * binary.samples / std::max<uint64_t>(binary.samples_wanted, 1));
    text += fmt::format("{:>9}  {:<6}  {:<16.16}  {}\n", binary.samples, enough,
                        printable(binary.build_id), printable(binary.path));
    if (!binary.profile.empty())
      text += fmt::format("{:37}profile: {}\n", "", printable(binary.profile));
    if (!binary.profile_problem.empty())
      text += fmt::format("{:37}profile failed: {}\n", "", printable(binary.profile_problem));
  }
  if (status.binaries.size() > shown)
    text += fmt::format("and {} more, which --json lists\n", status.binaries.size() - shown);
  return text;
}

}  // namespace

std::string describe_selection(const Status& status) {
  std::string text = status.whole_machine     ? "the whole machine"
                     : status.cgroups.empty() ? "nothing, until a selected cgroup exists"
                                              : fmt::format("{}", fmt::join(status.cgroups, ", "));
  if (!status.units.empty()) text += fmt::format(" (units {})", fmt::join(status.units, ", "));
  if (!status.executables.empty())
    text += fmt::format("; only executables {}", fmt::join(status.executables, ", "));
  return printable(text);
}

std::string describe(const Status& status, int64_t now) {
  std::string text = status.running
                         ? fmt::format("Daemon:    running for {}\n", time_of(now - status.started))
                         : fmt::format("Daemon:    not running; this is from {} ago\n",
                                       time_of(now - status.updated));
  if (status.running && now - status.updated > kStaleSeconds) {
    text += fmt::format(
        "Warning:   this is from {} ago. The daemon is stuck, or cannot write to its "
        "store.\n",
        time_of(now - status.updated));
  }
  text += fmt::format("Sampling:  {}\n", describe_selection(status));
  text += fmt::format("Rate:      {} Hz{}, branch source {}\n", status.frequency_hz,
                      status.frequency_hz < status.max_frequency_hz
                          ? fmt::format(" (lowered from {} by the budget)", status.max_frequency_hz)
                          : "",
                      printable(status.branch_source));
  text += fmt::format("Samples:   {} in user mode, {} in the kernel\nLost:      {}\n",
                      status.samples - status.kernel_samples, status.kernel_samples,
                      describe_losses(status));
  text += fmt::format("CPU:       {:.2f}% of the host; the budget is {:g}%\n",
                      100 * status.cpu_share, 100 * status.cpu_budget_share);
  text += fmt::format("Memory:    {}; the budget is {}\n", size_of(status.memory_bytes),
                      size_of(status.memory_budget_bytes));
  text += fmt::format("Snapshots: {}\n", describe_snapshots(status, now));
  text += describe_binaries(status);
  if (!status.problems.empty()) text += "\nLatest problems:\n";
  for (const ProblemStatus& problem : status.problems)
    text += fmt::format("  {} ago: {}\n", time_of(now - problem.time), printable(problem.text));
  return text;
}

}  // namespace forerun
