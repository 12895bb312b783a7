#include "daemon/commands/profile_failure.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "daemon/capture/statistics.h"
#include "daemon/commands/profile_notes.h"
#include "output/profile/builders.h"

namespace forerun {
namespace {

constexpr double kMaxDroppedShare = 0.5;
// Time in a statically linked C library is no more a loss than time in libc.so.
constexpr double kMaxDroppedShareWithStaticLibc = 0.95;

// Ranges that only lost callers still count, in a shorter context.
bool drops_counts(std::string_view cause) { return !cause.starts_with("lost callers"); }

bool has_static_libc(const Binary& binary) {
  return std::ranges::any_of(binary.symbols().all(), [](const Symbol& symbol) {
    return symbol.is_function() && std::string_view(symbol.name) == "__libc_start_main";
  });
}

std::string format_drop_causes(const ProfileReport& report) {
  std::vector<std::string> causes;
  for (const auto& [cause, count] : report.skipped) {
    if (count == 0 || !drops_counts(cause)) continue;
    causes.push_back(describe_share(
        count, report.ranges,
        fmt::format("ranges {}{}", cause,
                    cause == kNoFunction ? ", in code whose debug info is missing" : "")));
  }
  if (causes.empty()) {
    causes.push_back(report.ranges == 0
                         ? "the input has no executed code range in this binary"
                         : fmt::format("the code that ran has no {}",
                                       report.uses_probes ? "pseudo probes" : "line table"));
  }
  causes.append_range(report.warnings);
  return fmt::to_string(fmt::join(causes, "; "));
}

}  // namespace

double get_dropped_share(const ProfileReport& report) {
  double dropped_count = 0;
  for (const auto& [cause, count] : report.skipped) {
    if (drops_counts(cause)) dropped_count += static_cast<double>(count);
  }
  return std::min(1.0, dropped_count / static_cast<double>(std::max<uint64_t>(report.ranges, 1)));
}

std::optional<ProfileFailure> diagnose_profile(const ProfileReport& report, const Binary& binary,
                                               const std::map<std::string, uint64_t>& counters) {
  if (report.total_samples == 0)
    return ProfileFailure{true, "is empty: " + format_drop_causes(report)};
  const double share = get_dropped_share(report);
  if (share <= kMaxDroppedShare ||
      (share <= kMaxDroppedShareWithStaticLibc && has_static_libc(binary)))
    return diagnose_sample_loss(counters);
  return ProfileFailure{false, fmt::format("lost {:.1f}% of its counts: {}", 100 * share,
                                           format_drop_causes(report))};
}

std::optional<ProfileFailure> diagnose_sample_loss(
    const std::map<std::string, uint64_t>& counters) {
  const Statistics statistics = Statistics::from_counters(counters);
  for (const Loss cause : {Loss::kRingFull, Loss::kTablesReset}) {
    const uint64_t lost_count = statistics.losses[index_of(cause)];
    if (lost_count <= statistics.samples) continue;
    return ProfileFailure{false,
                          fmt::format("lost {} of {} samples during the recording ({})", lost_count,
                                      lost_count + statistics.samples, name_of(cause).words)};
  }
  return std::nullopt;
}

bool may_write_profile(const ProfileFailure& failure, const std::filesystem::path& path) {
  std::error_code ignored;
  return !failure.is_empty && !std::filesystem::is_regular_file(path, ignored);
}

std::string format_profile_failure(const ProfileFailure& failure, const std::filesystem::path& path,
                                   bool is_written) {
  std::error_code ignored;
  const std::string_view outcome = is_written ? "holds only the remaining counts"
                                   : std::filesystem::is_regular_file(path, ignored)
                                       ? "is unchanged"
                                       : "was not written";
  return fmt::format("the profile {}. {} {}.", failure.cause, path.string(), outcome);
}

void commit_profile(OutputFile& output, const std::filesystem::path& path, std::string_view bytes,
                    const std::optional<ProfileFailure>& failure) {
  const bool is_written = !failure || may_write_profile(*failure, path);
  if (is_written) {
    output.write(bytes);
    output.commit();
  }
  if (failure) throw Error(format_profile_failure(*failure, path, is_written));
}

}  // namespace forerun
