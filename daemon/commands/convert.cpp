#include "daemon/commands/convert.h"

#include <cstdio>

#include "base/error.h"
#include "base/limits.h"
#include "base/overwrite_guard.h"
#include "base/tell.h"
#include "daemon/commands/profile_failure.h"
#include "daemon/commands/profile_notes.h"
#include "daemon/import/import.h"
#include "daemon/import/perf_data.h"
#include "daemon/import/perf_script.h"
#include "daemon/import/unsymbolized.h"
#include "output/sample_profile.h"
#include "output/unsymbolized_profile.h"

namespace forerun {
namespace {

// Standard output may be the profile.
void say(std::string_view line) { tell("{}\n", line); }

void warn(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) say("warning: " + warning);
}

void print_statistics(const perf::ImportStatistics& statistics) {
  say(fmt::format("Used {} of {} samples.", statistics.used, statistics.samples));
  for (const auto& [count, cause] : std::initializer_list<std::pair<uint64_t, std::string_view>>{
           {statistics.without_branches, "skipped: no branch records"},
           {statistics.in_other_processes, "skipped: in other processes"},
           {statistics.outside_binary, "skipped: outside the binary"},
           {statistics.in_prologue_or_epilogue, "skipped: taken in a prologue or epilogue"},
           {statistics.with_cut_stack,
            "lost callers: a frame follows no call (frame pointers?)"}}) {
    if (count > 0) say("  " + describe_share(count, statistics.samples, cause));
  }
  if (statistics.impossible_ranges > 0) {
    say(
        fmt::format("  {} ranges skipped: inconsistent branch records (interrupts, or another "
                    "build of the binary)",
                    statistics.impossible_ranges));
  }
}

void print_report(const ProfileReport& report, const ConvertOptions& options) {
  say(fmt::format("Wrote {} ({}): {} functions, total count {}.", options.output.string(),
                  describe_kind(report), report.functions, report.total_samples));
  for (const std::string& line : describe_skipped(report)) say("  " + line);
  if (options.shows_density) {
    say(fmt::format("Density: {:.1f} in the functions that hold {:.2f}% of the counts.",
                    report.density, options.profile.density_cutoff / 1e4));
  }
  warn(report.warnings);
  if (report.density > 0 && report.density < report.density_threshold) {
    warn({fmt::format("the profile is sparse; clang would do better with {:.1f} times the samples",
                      report.density_threshold / report.density)});
  }
}

ElfAddress offset_base(const Binary& binary, const ConvertOptions& options) {
  if (!options.uses_offsets) return {0};
  if (!options.offsets_count_from_first_segment) return perf::code_base(binary.elf());
  // llvm-profgen passes over a segment in the zero page.
  for (const GElf_Phdr& segment : binary.elf().program_headers()) {
    const ElfAddress page = perf::page_of({segment.p_vaddr});
    if (segment.p_type == PT_LOAD && page.value != 0) return page;
  }
  return {0};
}

// Inconsistent branch records are dropped before the profile's own report counts anything.
std::optional<ProfileFailure> diagnose_import(const perf::ImportResult& result) {
  uint64_t valid_count = 0;
  for (const auto& [range, count] : result.counts.ranges) valid_count += count;
  const uint64_t invalid_count = result.statistics.impossible_ranges;
  if (invalid_count <= valid_count) return std::nullopt;
  return ProfileFailure{
      valid_count == 0,
      fmt::format("lost {} of {} ranges to inconsistent branch records: is --binary the build "
                  "that was recorded?",
                  invalid_count, invalid_count + valid_count)};
}

// Sets `failure` if the import dropped most of the input.
UnsymbolizedCounts read_counts(const Binary& binary, const ConvertOptions& options,
                               std::optional<ProfileFailure>& failure) {
  InputStream input(options.input);
  if (options.input_kind == ConvertInput::kUnsymbolized) {
    return read_unsymbolized(input, binary, offset_base(binary, options));
  }
  const std::unique_ptr<perf::Recording> recording = options.input_kind == ConvertInput::kPerfData
                                                         ? perf::open_perf_data(input)
                                                         : perf::open_perf_script(input);
  perf::ImportResult result = perf::import_recording(
      *recording, input.name(), binary,
      {options.target, options.profile.ignores_stacks, options.profile.threads});
  print_statistics(result.statistics);
  warn(result.warnings);
  failure = diagnose_import(result);
  return {std::move(result.counts), result.statistics.with_stack > 0};
}

SampleProfile make_profile(const Binary& binary, const ConvertOptions& options,
                           std::optional<ProfileFailure>& failure) {
  ProfileOptions profile = options.profile;
  if (options.input_kind == ConvertInput::kSampleProfile) {
    InputStream input(options.input);
    input.expect_text("convert it with `llvm-profdata merge --sample --text`");
    return rewrite_sample_profile(binary, input.read_rest(kLargestProfile), input.name(), profile);
  }
  UnsymbolizedCounts read = read_counts(binary, options, failure);
  profile.ignores_stacks |= !read.has_contexts;
  if (options.skips_symbolization) {
    if (read.counts.ranges.empty() && read.counts.branches.empty())
      failure = {true, "is empty: the input has no branch in this binary"};
    return {make_unsymbolized_profile(binary, std::move(read.counts), offset_base(binary, options),
                                      profile)};
  }
  if (read.named_contexts.empty()) {
    return make_sample_profile(binary, std::move(read.counts), profile);
  }
  return make_sample_profile(binary, std::move(read.counts), read.named_contexts, profile);
}

}  // namespace

void convert(const ConvertOptions& options) {
  // Whatever can be found wrong before the long read is.
  const Binary binary(options.binary);
  if (binary.elf().code().segments.empty()) {
    fail("{} has no code; pass a debug file with --debug-binary", binary.elf().name());
  }
  if (!options.skips_symbolization) require_profilable(binary, options.profile);
  if (options.input != "-") register_input(options.input);
  OutputFile output(options.output);

  std::optional<ProfileFailure> failure;
  const SampleProfile profile = make_profile(binary, options, failure);
  if (!options.skips_symbolization) {
    const std::optional<ProfileFailure> later_failure =
        diagnose_profile(profile.report, binary, {});
    if (!failure) {
      failure = later_failure;
    } else if (later_failure) {
      failure->is_empty |= later_failure->is_empty;
    }
  }
  commit_profile(output, options.output, profile.bytes, failure);
  if (!options.skips_symbolization) print_report(profile.report, options);
}

}  // namespace forerun
