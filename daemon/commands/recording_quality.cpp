#include "daemon/commands/recording_quality.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <numeric>
#include <set>

#include "base/error.h"
#include "base/printable.h"
#include "base/text.h"
#include "daemon/capture/sampling_plan.h"
#include "daemon/commands/heap_summary.h"
#include "daemon/commands/profile_advice.h"
#include "daemon/commands/profile_failure.h"
#include "daemon/commands/statistics_report.h"

namespace forerun {
namespace {

// Beyond this share of lost samples or cut stacks, the picture is visibly off.
constexpr double kToleratedShare = 0.05;

double sum_of(std::span<const uint64_t> counts) {
  return std::accumulate(counts.begin(), counts.end(), 0.0);
}

Fact describe_time(const MergedSnapshots& merged) {
  const time_t end = std::chrono::system_clock::to_time_t(merged.sum.end);
  return {"Recorded",
          fmt::format("{}{}{}, until {:%F %R} UTC", describe_duration(merged.recorded),
                      merged.count > 1 ? fmt::format(" in {} snapshots", merged.count) : "",
                      merged.sum.host.empty() ? "" : " on " + printable(merged.sum.host),
                      fmt::gmtime(end))};
}

}  // namespace

std::vector<Fact> describe_recording(const MergedSnapshots& merged) {
  std::vector<Fact> facts{describe_time(merged)};
  for (const std::string& problem : merged.problems)
    facts.push_back({"Skipped", printable(problem), true});
  std::set<std::string> methods;
  for (const auto& [build_id, samples] : merged.sum.binaries) {
    for (const auto& [method, counts] : samples.by_method) methods.insert(describe(method));
  }
  if (!methods.empty()) facts.push_back({"Branches", fmt::to_string(fmt::join(methods, "; "))});

  const Statistics statistics = Statistics::from_counters(merged.sum.counters);
  const bool lost_many = sum_of(statistics.losses) > kToleratedShare * statistics.samples;
  const bool cut_many =
      statistics.stack_ends[STACK_COMPLETE] < (1 - kToleratedShare) * sum_of(statistics.stack_ends);
  std::string summary = summarise(statistics);
  if (!merged.sum.heap.empty()) summary += summarise_heap_capture(merged.sum.counters);
  for (std::string_view lines = summary; !lines.empty();) {
    std::string_view line = take_line(lines);
    const std::string subject =
        line.starts_with(' ') ? facts.back().subject : std::string(take_until(line, ":"));
    facts.push_back({subject, std::string(trim_front(line)),
                     (subject == "Lost" && lost_many) || (subject == "Stacks" && cut_many)});
  }
  return facts;
}

Fact describe_profile(const Module& module, const BinarySamples& samples, ExecutionCounts counts,
                      const MergedSnapshots& merged) {
  try {
    const ProfileReport report = make_sample_profile(*module.binary, std::move(counts), {}).report;
    const std::optional<ProfileFailure> failure =
        diagnose_profile(report, *module.binary, merged.sum.counters);
    if (failure)
      return {"Profile",
              printable(fmt::format("failed: that of {} {}", module.name, failure->cause)), true};
    const std::string text = sufficiency(samples, report, merged.recorded);
    return {"Profile", fmt::format("{} has {}", module.name, text),
            sample_count(samples) < samples_wanted(samples, report)};
  } catch (const Error& error) {
    return {"Profile", printable(error.what()), true};
  }
}

}  // namespace forerun
