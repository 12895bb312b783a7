#include "daemon/commands/profile_notes.h"

#include <fmt/core.h>

namespace forerun {

std::string describe_kind(const ProfileReport& report) {
  return fmt::format("{}, {}{}", report.is_context_sensitive ? "context-sensitive" : "no contexts",
                     report.uses_probes ? "pseudo probes" : "source lines",
                     report.is_flow_sensitive ? ", flow-sensitive" : "");
}

std::string describe_share(uint64_t count, uint64_t total, std::string_view what) {
  return fmt::format("{} ({:.1f}%) {}", count, 100.0 * count / total, what);
}

std::optional<std::string> describe_inferred_branches(const BinarySamples& samples) {
  for (const auto& [method, counts] : samples.by_method) {
    if (method.source == SOURCE_NONE && counts.samples > 0)
      return "with --branches none, branch ratios are inferred from sample addresses, not measured";
  }
  return std::nullopt;
}

std::vector<std::string> describe_skipped(const ProfileReport& report) {
  std::vector<std::string> lines;
  lines.reserve(report.skipped.size());
  for (const auto& [cause, count] : report.skipped) {
    lines.push_back(describe_share(count, report.ranges, fmt::format("ranges {}", cause)));
  }
  return lines;
}

}  // namespace forerun
