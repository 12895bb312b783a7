#include "output/report/report.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/first_of.h"
#include "base/printable.h"

namespace forerun {
namespace {

using TimeByName = std::map<std::pair<std::string, std::string>, uint64_t>;

std::vector<NamedShare> ranked(const TimeByName& times) {
  std::vector<NamedShare> shares;
  for (const auto& [name, cpu_ns] : times) {
    if (cpu_ns > 0) shares.push_back({name.first, name.second, cpu_ns});
  }
  std::ranges::stable_sort(shares, std::greater(), &NamedShare::cpu_ns);
  return shares;
}

std::vector<Place> without_library_layers(const std::vector<Place>& callers,
                                          const CodeNames& names) {
  const auto own = std::ranges::find_if(callers, [&](const Place& place) {
    const std::string& name = names.function(place.function).name;
    return !name.starts_with("std::") && !name.starts_with("__gnu_cxx::");
  });
  return {own != callers.end() ? own : callers.begin(), callers.end()};
}

std::string verdict_on(const HeapEvidence& evidence, Coldness coldness, AllocatorKind allocator) {
  switch (coldness) {
    case Coldness::kCold:
      return fmt::format("cold, with at most {:.2g} accesses per byte per second{}",
                         evidence.density_bound,
                         allocator == AllocatorKind::kMalloc ? ", but malloc gets no hints" : "");
    case Coldness::kShortLived:
      return "too short-lived to be cold";
    case Coldness::kBusy:
      return fmt::format("busy, with about {:.2g} accesses per byte per second", evidence.density);
    case Coldness::kUndecided:
      return "long-lived, but with too little evidence to be cold";
    case Coldness::kUntracked:
      break;
  }
  return "not watched without a gap, and so not cold";
}

}  // namespace

void Report::add_execution(ModuleId module, const ExecutionCounts& counts,
                           const HashSet<FunctionId>& hot_functions) {
  indirect_calls_.append_range(find_indirect_calls(module, counts, names_));
  std::ranges::stable_sort(indirect_calls_, std::greater(), &IndirectCall::count);
  if (!hot_functions.empty()) lines_.merge(count_lines(module, counts, hot_functions, names_));
}

std::vector<NamedShare> Report::binaries() const {
  std::map<ModuleId, uint64_t> by_module;
  for (const StackRow& row : profile_.rows) {
    if (row.key.stack == kEmptyStack) continue;
    const Place place = names_.places_of(profile_.stacks.innermost(row.key.stack)).front();
    by_module[names_.function(place.function).module] += row[Measure::kCpuTime];
  }
  TimeByName times;
  for (const auto& [id, cpu_ns] : by_module) {
    const Module& module = names_.module(id);
    const std::string build = printable(module.build_id.substr(0, 12));
    times[{module.name, build.empty() ? "" : module.path + ", build " + build}] += cpu_ns;
  }
  return ranked(times);
}

std::vector<NamedShare> Report::processes() const {
  std::map<std::pair<TextId, TextId>, uint64_t> by_labels;
  for (const StackRow& row : profile_.rows)
    by_labels[{row.key.process, row.key.cgroup}] += row[Measure::kCpuTime];
  TimeByName times;
  for (const auto& [labels, cpu_ns] : by_labels) {
    times[{printable(profile_.stacks.text(labels.first)),
           printable(unit_of(profile_.stacks.text(labels.second)))}] += cpu_ns;
  }
  return ranked(times);
}

std::vector<HeapSite> Report::heap_sites() const {
  // Copies of one call, such as those of an unrolled loop, are one context to clang too.
  std::map<std::pair<std::vector<Place>, AllocatorKind>, HeapTotals> by_source;
  for (const auto& [context, totals] : profile_.heap)
    by_source[{names_.places_in(context.stack), context.allocator}] += totals;
  std::vector<HeapSite> sites;
  sites.reserve(by_source.size());
  for (const auto& [key, totals] : by_source) {
    const HeapEvidence evidence = HeapEvidence::of(totals);
    const Coldness coldness = evidence.coldness(cold_lifetime);
    sites.push_back({without_library_layers(key.first, names_), totals.allocated,
                     totals.live_amount(),
                     evidence.is_tracked ? std::optional(evidence.lifetime_seconds) : std::nullopt,
                     coldness == Coldness::kCold, verdict_on(evidence, coldness, key.second)});
  }
  std::ranges::stable_sort(sites, std::greater(), [](const HeapSite& site) {
    return std::max(site.allocated.bytes, site.live.bytes);
  });
  return sites;
}

HashSet<FunctionId> Report::hot_functions(size_t count) const {
  HashSet<FunctionId> hot;
  const auto add_first = [&](const std::vector<FunctionShare>& shares) {
    for (const FunctionShare& share : first_of(shares, count)) hot.insert(share.function);
  };
  add_first(rank_functions(CallTree(profile_, names_, Measure::kCpuTime, {}), names_));
  std::vector<FunctionShare> shares = rank_functions(
      CallTree(profile_, names_, Measure::kCpuTime, {.has_inlined_frames = true}), names_);
  add_first(shares);
  std::ranges::stable_sort(shares, std::greater(), &FunctionShare::total);
  add_first(shares);
  return hot;
}

}  // namespace forerun
