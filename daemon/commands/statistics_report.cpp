#include "daemon/commands/statistics_report.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <numeric>

#include "base/first_of.h"
#include "daemon/capture/sampling_plan.h"
#include "symbolize/elf_file.h"
#include "unwind/x86/lifter.h"

namespace forerun {
namespace {

using Json = nlohmann::ordered_json;
constexpr size_t kMaxEndSites = 200;
constexpr size_t kMaxCausesShown = 3;

// Such as "97.1% complete, 2.0% at a system call".
template <typename Cause, size_t N>
std::string commonest_causes(const std::array<uint64_t, N>& counts) {
  std::vector<std::pair<uint64_t, std::string_view>> causes;
  for_each_cause<Cause>(
      counts, [&](CauseName name, uint64_t count) { causes.emplace_back(count, name.words); });
  std::ranges::sort(causes, std::greater());
  causes.resize(std::min(causes.size(), kMaxCausesShown));
  const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
  std::vector<std::string> phrases;
  for (const auto& [count, words] : causes) {
    const double percent = 100 * static_cast<double>(count) / total;
    if (percent >= 0.05)
      phrases.push_back(
          fmt::format("{:.1f}% {}{}", percent, words == "complete" ? "" : "ended ", words));
  }
  return fmt::format("{}", fmt::join(phrases, ", "));
}

template <typename Cause, size_t N>
Json causes_json(const std::array<uint64_t, N>& counts) {
  Json causes = Json::object();
  for_each_cause<Cause>(counts, [&](CauseName name, uint64_t count) { causes[name.key] = count; });
  return causes;
}

std::string format_cpu_time(const Statistics& statistics) {
  const auto [used_ns, sampled_ns] = statistics.cpu_time;
  if (used_ns == 0) return "";
  std::string text =
      fmt::format("CPU time: {:.2f} s sampled, {:.2f} s used\n", sampled_ns / 1e9, used_ns / 1e9);
  if (statistics.has_cpu_time_shortfall()) {
    text += fmt::format(
        "          warning: {:.0f}% of the target's CPU time has no samples, so shares may be "
        "wrong. The kernel may have throttled sampling, or the hypervisor withheld the CPU.\n",
        100.0 * (used_ns - sampled_ns) / used_ns);
  }
  return text;
}

std::string format_branch_records(const Statistics& statistics) {
  const BranchRecordCounts& records = statistics.branch_records;
  if (records.samples == 0) return "";
  return fmt::format(
      "Records:  {} branch samples: {} empty, {} with a stack truncated by skid\n"
      "          dropped {} repeated and {} wrong-path entries, and {} impossible ranges\n",
      records.samples, records.empty_samples, records.truncated_stacks, records.repeated_entries,
      records.wrong_path_entries, statistics.impossible_ranges);
}

Json end_sites_json(const Snapshot& snapshot, const CodeFiles& files) {
  using Site = std::pair<CodeAddress, trace_end>;
  std::map<Site, uint64_t> weights;
  uint64_t samples = 0, weight = 0;
  for (uint32_t index = 0; index < files.binary_count(); ++index) {
    const auto binary = snapshot.binaries.find(files.file_of(BinaryId{index}).build_id());
    if (binary == snapshot.binaries.end() || !files.file_of(BinaryId{index}).is_unchanged())
      continue;
    const SampledCounts& counts = binary->second.by_method.begin()->second;
    samples += counts.samples;
    weight += counts.weight;
    for (const auto& [end, end_weight] : counts.ends) {
      if (end.cause != TRACE_COMPLETE)
        weights[{{BinaryId{index}, end.point.address}, end.cause}] += end_weight;
    }
  }
  std::vector<std::pair<Site, uint64_t>> sites(weights.begin(), weights.end());
  std::ranges::sort(sites, std::greater(),
                    [](const auto& site) { return std::pair(site.second, site.first); });
  std::map<BinaryId, ElfFile> elves;
  Json list = Json::array();
  for (const auto& [site, site_weight] : first_of(sites, kMaxEndSites)) {
    const auto& [at, cause] = site;
    const CodeFile& file = files.file_of(at.binary);
    const ElfFile& elf = elves.try_emplace(at.binary, file.fd(), file.path()).first->second;
    list.push_back(
        {{"binary", file.path()},
         {"address", at.address.value},
         {"cause", name_of(cause).key},
         {"instruction", disassemble(elf.code().bytes_from(at.address), at.address)},
         {"count", std::llround(static_cast<double>(site_weight) * static_cast<double>(samples) /
                                static_cast<double>(weight))}});
  }
  return list;
}

}  // namespace

std::string summarise(const Statistics& statistics) {
  std::vector<std::string> losses;
  for_each_cause<Loss>(statistics.losses, [&](CauseName name, uint64_t count) {
    losses.push_back(fmt::format("{} {}", count, name.words));
  });
  if (losses.empty()) losses.emplace_back("none");
  std::string text =
      fmt::format("Samples:  {} in user mode, {} in the kernel\nLost:     {}\n",
                  statistics.user_samples(), statistics.kernel_samples, fmt::join(losses, ", "));
  text += format_cpu_time(statistics) + format_branch_records(statistics);
  if (const std::string traces = commonest_causes<trace_end>(statistics.trace_ends);
      !traces.empty())
    text += "Traces:   " + traces + "\n";
  if (const std::string stacks = commonest_causes<stack_end>(statistics.stack_ends);
      !stacks.empty())
    text += "Stacks:   " + stacks + "\n";
  return text;
}

std::string statistics_json(const Statistics& statistics, const Method& method,
                            const Snapshot& snapshot, const CodeFiles& files) {
  const uint64_t timed = std::max<uint64_t>(statistics.user_samples(), 1);
  Json branch_records;
  statistics.branch_records.for_each_count(
      [&](const char* key, uint64_t count) { branch_records[key] = count; });
  const Json json = {
      {"branch_source", name_of(method.source)},
      {"samples", statistics.samples},
      {"kernel_samples", statistics.kernel_samples},
      {"lost", causes_json<Loss>(statistics.losses)},
      {"cpu_ns",
       {{"used", statistics.cpu_time.used_ns}, {"sampled", statistics.cpu_time.sampled_ns}}},
      {"traces", statistics.traces},
      {"branches", statistics.branches},
      {"instructions", statistics.instructions},
      {"table_resets", statistics.table_resets},
      {"impossible_ranges", statistics.impossible_ranges},
      {"branch_records", branch_records},
      {"trace_ends", causes_json<trace_end>(statistics.trace_ends)},
      {"stack_ends", causes_json<stack_end>(statistics.stack_ends)},
      {"bpf_ns",
       {{"trace_mean", statistics.trace_ns / timed},
        {"stack_mean", statistics.stack_ns / timed},
        {"total_mean", (statistics.trace_ns + statistics.stack_ns) / timed},
        {"total_p999", statistics.sample_ns_at_quantile(0.999)}}},
      {"trace_end_sites", end_sites_json(snapshot, files)}};
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace forerun
