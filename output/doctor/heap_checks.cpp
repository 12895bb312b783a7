#include <algorithm>
#include <cmath>
#include <map>

#include "output/doctor/checks.h"
#include "output/doctor/memprof_reader.h"
#include "output/heap/coldness.h"

namespace forerun {
namespace {

using enum Severity;
using Allocation = IndexedMemProf::Allocation;

constexpr std::string_view kRawMagic = "\x81rforpm\xff";

// Clang's own test, for one lifetime threshold.
struct ColdTest {
  std::chrono::duration<double, std::milli> lifetime;

  bool is_long_lived(const Allocation& each) const {
    return each.count > 0 && each.lifetime_ms >= lifetime.count() * each.count;
  }
  // The file has hundredths.
  bool operator()(const Allocation& each) const {
    return is_long_lived(each) && each.access_density < std::round(100 * kColdDensity) * each.count;
  }
};

bool check_version(const IndexedMemProf& file, ColdTest is_cold, Findings& findings) {
  if (!file.version) {
    findings.add(kFailure,
                 "It holds no heap profile. It is an instrumentation profile, or the empty result "
                 "of `llvm-profdata merge` on indexed heap profiles: merge snapshots instead.");
  } else if (!file.is_readable()) {
    findings.add(kFailure,
                 "Its MemProf version, {}, cannot be checked, and clang 22 reads only 2 to 4. Make "
                 "it with --memprof-version=3.",
                 *file.version);
  } else if (file.allocations.empty()) {
    findings.add(kFailure,
                 "It holds no allocations. `llvm-profdata merge` gives that for indexed heap "
                 "profiles: merge snapshots instead.");
  } else {
    findings.add(kFine, "A heap profile (MemProf). Cold contexts: {} of {}.",
                 std::ranges::count_if(file.allocations, is_cold), file.allocations.size());
    if (file.container_version > 12 || file.version > 3)
      findings.add(kNote, "Clang 19 rejects its version; clang 22 reads it.");
    return true;
  }
  return false;
}

// Callers in other binaries are no fault of the profile.
void check_staleness(const IndexedMemProf& file, const ProfileCheck& check, Findings& findings) {
  const BuildFunctions functions = BuildFunctions::from_debug_info(check.binary);
  Staleness staleness(functions);
  for (const Allocation& allocation : file.allocations) {
    FunctionName name{"", allocation.stack.front().function};
    Fit fit =
        functions.find(name.guid) != nullptr ? Fit::kMatches : staleness.explain_missing(name);
    for (const IndexedMemProf::Frame& frame : allocation.stack) {
      const BuildFunctions::Function* function = functions.find(frame.function);
      if (fit == Fit::kMatches && function != nullptr &&
          !function->line_offsets.contains(frame.line_offset)) {
        name.guid = frame.function;
        fit = Fit::kOtherLines;
      }
    }
    staleness.add(name, fit, 1);
  }
  staleness.report("contexts", check.staleness, findings);
}

void check_hints(const IndexedMemProf& file, const BuildFacts& build, ColdTest is_cold,
                 Findings& findings) {
  std::map<IndexedMemProf::Frame, std::pair<bool, bool>> has_cold_and_other;  // By site.
  for (const Allocation& allocation : file.allocations) {
    auto& [has_cold, has_other] = has_cold_and_other[allocation.stack.front()];
    (is_cold(allocation) ? has_cold : has_other) = true;
  }
  size_t cold_sites = 0, mixed_sites = 0;
  for (const auto& [site, has] : has_cold_and_other) {
    if (has.first) ++(has.second ? mixed_sites : cold_sites);
  }

  if (std::ranges::none_of(file.allocations,
                           [&](const Allocation& each) { return is_cold.is_long_lived(each); })) {
    findings.add(
        kWarning,
        "No context has a mean lifetime of {:g} s, so none can be cold. Record for longer.",
        is_cold.lifetime.count() / 1000);
  }
  if (std::ranges::any_of(file.allocations, is_cold) &&
      std::ranges::none_of(file.allocations, &Allocation::access_density)) {
    findings.add(kWarning,
                 "Every access density is 0. If that stands for \"unknown\", clang marks all "
                 "long-lived memory cold, however busy.");
  }
  if (cold_sites > 0) {
    findings.add(kNote,
                 "Allocation sites with only cold contexts ({}) are hinted cold for every caller, "
                 "recorded or not.",
                 cold_sites);
  }
  if (mixed_sites > 0 && file.call_sites == 0) {
    findings.add(kWarning,
                 "It lists no call sites, so clang cannot clone functions to tell cold contexts "
                 "from others.");
  } else if (mixed_sites > 0 && !build.has_heap_clones) {
    findings.add(kNote,
                 "Sites that are cold for some callers only ({}) need cloning, and the binary has "
                 "no clones. Build with -flto=thin, and link with -Wl,-mllvm, before each of "
                 "-enable-memprof-context-disambiguation, -supports-hot-cold-new and "
                 "-optimize-hot-cold-new.",
                 mixed_sites);
  }
  if (cold_sites + mixed_sites > 0 && !build.has_heap_hints) {
    findings.add(kNote,
                 "The binary has no hints. If it was built with this profile, it lacks -mllvm "
                 "-optimize-hot-cold-new or, with LTO, -Wl,-mllvm,-supports-hot-cold-new.");
  }
}

}  // namespace

bool is_heap_profile(std::string_view content) {
  return is_indexed_profile(content) || content.starts_with(kRawMagic) ||
         content.substr(0, 4096).contains("HeapProfileRecords:");
}

Findings check_heap_profile(const ProfileCheck& check) {
  Findings findings;
  if (!is_indexed_profile(check.profile)) {
    findings.add(kFailure,
                 "Clang reads only indexed heap profiles, and this one is {}. Export with --format "
                 "memprof, or index it with `llvm-profdata merge`.",
                 check.profile.starts_with(kRawMagic) ? "raw" : "YAML");
    return findings;
  }
  const IndexedMemProf file = read_indexed_memprof(check.profile, check.name);
  if (!check_version(file, {check.cold_lifetime}, findings)) return findings;
  if (check.build.has_debug_info && !check.build.has_bare_line_tables) {
    check_staleness(file, check, findings);
  } else {
    findings.add(kFailure,
                 "It cannot be matched with a binary that lacks full debug info. Add -g.");
  }
  check_hints(file, check.build, {check.cold_lifetime}, findings);
  return findings;
}

}  // namespace forerun
