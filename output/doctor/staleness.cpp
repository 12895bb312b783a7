#include "output/doctor/staleness.h"

#include <algorithm>
#include <cmath>

#include "base/parallel.h"
#include "symbolize/demangle.h"
#include "symbolize/function_clones.h"
#include "symbolize/probe_table.h"

namespace forerun {
namespace {

std::string_view without_unique_suffix(std::string_view name) {
  return name.substr(0, name.find(kUniqueSuffix));
}

std::string_view describe(Fit fit) {
  constexpr std::string_view kWords[] = {"",
                                         "not in the binary",
                                         "checksum differs",
                                         "lines moved",
                                         "suffix differs",
                                         "suffix ignored",
                                         "clone ignored"};
  return kWords[index_of(fit)];
}

}  // namespace

BuildFunctions BuildFunctions::from_probes(const Binary& binary) {
  BuildFunctions build;
  for_each_probe_descriptor(binary, [&](const ProbeDescriptor& descriptor) {
    build.add(descriptor.guid, descriptor.name).checksum = descriptor.checksum;
  });
  build.mark_ignored_clones(binary);
  return build;
}

BuildFunctions BuildFunctions::from_debug_info(const Binary& binary) {
  BuildFunctions build;
  NameTable names;
  FunctionQuery query{{.wants_lines = true, .threads = available_cpus()}};
  query.includes_aliases = true;
  const FunctionTable table(binary, query, names);
  for (const FunctionPart& part : table.parts()) build.add_line_offsets(part);
  for (const FunctionPart& part : table.aliases()) build.add_line_offsets(part);
  build.mark_ignored_clones(binary);
  return build;
}

void BuildFunctions::add_line_offsets(const FunctionPart& part) {
  const auto offsets_of = [&](const InlineScope& scope) -> HashSet<uint32_t>& {
    return add(scope.function->guid, scope.function->text).line_offsets;
  };
  for (const InlineScope& scope : part.scopes) {
    offsets_of(scope);
    if (scope.caller != kNoScope)
      offsets_of(part.scopes[index_of(scope.caller)]).insert(scope.call_site.offset);
  }
  for (const ScopeRun& run : part.runs) {
    const InlineScope& scope = part.scopes[index_of(run.scope)];
    HashSet<uint32_t>& offsets = offsets_of(scope);
    auto row = std::ranges::upper_bound(part.lines, run.span.begin, {}, &dwarf::LineRow::address);
    if (row != part.lines.begin()) --row;
    for (; row != part.lines.end() && row->address < run.span.end; ++row)
      offsets.insert(scope.locate(row->line, 0).offset);
  }
}

void BuildFunctions::mark_ignored_clones(const Binary& binary) {
  const FunctionClones clones(binary.symbols());
  for (auto& [guid, function] : functions_)
    function.is_ignored_clone = clones.is_ignored(function.name);
}

const BuildFunctions::Function* BuildFunctions::find(Guid guid) const {
  const auto found = functions_.find(guid);
  return found != functions_.end() ? &found->second : nullptr;
}

const BuildFunctions::Function* BuildFunctions::find_without_suffix(Guid guid) const {
  const auto found = by_plain_name_.find(guid);
  return found != by_plain_name_.end() ? find(found->second) : nullptr;
}

BuildFunctions::Function& BuildFunctions::add(Guid guid, std::string_view name) {
  const auto [entry, is_new] = functions_.try_emplace(guid);
  if (!is_new) return entry->second;
  entry->second.name = name;
  if (const std::string_view plain = without_unique_suffix(name); plain != name)
    by_plain_name_.try_emplace(guid_of(plain), guid);
  return entry->second;
}

void Staleness::add(const FunctionName& function, Fit fit, double weight) {
  total_ += weight;
  if (fit == Fit::kMatches) matching_ += weight;
  if (fit == Fit::kMatches || weight == 0) return;
  const auto [entry, is_new] = stale_.try_emplace({function.guid, fit});
  entry->second.weight += weight;
  if (!is_new) return;
  const BuildFunctions::Function* known = functions_.find(function.guid);
  if (known == nullptr) known = functions_.find_without_suffix(function.guid);
  entry->second.name = known != nullptr ? known->name : function.text;
}

Fit Staleness::explain_missing(const FunctionName& function) const {
  const Guid plain =
      function.text.empty() ? function.guid : guid_of(without_unique_suffix(function.text));
  return functions_.find(plain) || functions_.find_without_suffix(plain) ? Fit::kOtherSuffix
                                                                         : Fit::kMissing;
}

double Staleness::weight_of(Fit fit) const {
  double weight = 0;
  for (const auto& [key, stale] : stale_) weight += key.second == fit ? stale.weight : 0;
  return weight;
}

void Staleness::report(std::string_view unit, const StalenessOptions& options,
                       Findings& findings) const {
  const auto percent = [this](double weight) { return 100 * (weight / total_); };
  const bool is_enough = percent(matching_) >= options.least_match_percent;
  // Rounded down, so that a share below the threshold never reads as the threshold itself.
  Finding& verdict = findings.add(is_enough ? Severity::kFine : Severity::kFailure,
                                  "{:.1f}% of the {} match the binary.",
                                  std::floor(10 * percent(matching_)) / 10, unit);
  if (!is_enough)
    verdict.text +=
        fmt::format(" That is below {:g}%: record a newer build.", options.least_match_percent);
  if (!stale_.empty()) verdict.text += " The hottest stale functions:";

  std::vector<std::pair<std::pair<Guid, Fit>, Stale>> hottest(stale_.begin(), stale_.end());
  std::ranges::stable_sort(hottest, std::greater(),
                           [](const auto& each) { return each.second.weight; });
  hottest.resize(std::min(hottest.size(), options.rows));
  for (const auto& [key, stale] : hottest) {
    verdict.table.push_back(
        fmt::format("{:5.1f}%  {:17}  {}", percent(stale.weight), describe(key.second),
                    stale.name.empty() ? fmt::format("GUID {:#018x}", index_of(key.first))
                                       : abbreviate(demangle(stale.name, NameDetail::kName))));
  }

  if (const double weight = weight_of(Fit::kOtherSuffix); weight > 0) {
    findings.add(
        Severity::kWarning,
        "{:.1f}% are in static functions that have another unique suffix in this build. It "
        "is a hash of the source file's path: compile both builds with the same flags and "
        "paths, or with -fmacro-prefix-map=SOURCE_FOLDER/=.",
        percent(weight));
  }
  if (const double weight = weight_of(Fit::kCloneIgnored); weight > 0) {
    findings.add(Severity::kWarning,
                 "{:.1f}% are in versions of target_clones functions, which clang ignores. Make "
                 "them static, and compile with -fpseudo-probe-for-profiling.",
                 percent(weight));
  }
  if (const double weight = weight_of(Fit::kSuffixIgnored); weight > 0) {
    findings.add(Severity::kWarning,
                 "{:.1f}% are in static functions that clang will not find, since LLVM's --use-md5 "
                 "omits the flag for unique suffixes. Keep the names, or let forerun hash them.",
                 percent(weight));
  }
}

}  // namespace forerun
