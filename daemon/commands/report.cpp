#include "daemon/commands/report.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/tell.h"
#include "daemon/commands/flag_types.h"
#include "daemon/commands/named_stacks.h"
#include "daemon/commands/profile_advice.h"
#include "daemon/commands/profile_flags.h"
#include "daemon/commands/recording_quality.h"
#include "output/estimate/estimator.h"
#include "output/report/report_page.h"
#include "output/report/report_text.h"

namespace forerun {
namespace {

constexpr size_t kFunctionsWithSource = 100;
// Of all samples. Binaries with fewer get no counts, which would be mostly noise.
constexpr double kLeastCountedShare = 0.01;

// With more, correcting the counts and building a profile would take seconds. The ratios of
// branches and of call targets need no correction.
constexpr size_t kMostCorrectedContexts = 50'000;

struct ReportOptions {
  ExportOptions job{.output = "-"};
  TextOptions text;
  bool is_page = false;
  bool omits_source = false;
  std::vector<std::filesystem::path> source_folders;
};

bool is_stack_only(const std::pair<const Method, SampledCounts>& entry) {
  return entry.first.source == SOURCE_NONE;
}

// Adds `counts`, which `count_execution` made of `samples`. For samples without branches it infers
// branch ratios and call targets, which must not be shown as measured.
void add_measured_execution(Report& report, ModuleId id, const BinarySamples& samples,
                            const ExecutionCounts& counts, const auto& count_execution,
                            const HashSet<FunctionId>& functions_with_source) {
  if (std::ranges::none_of(samples.by_method, is_stack_only))
    return report.add_execution(id, counts, functions_with_source);
  const Module& module = report.names().module(id);
  BinarySamples measured = samples;
  std::erase_if(measured.by_method, is_stack_only);
  if (!measured.by_method.empty()) {
    return report.add_execution(id, count_execution(module.symbolizer->code(), measured),
                                functions_with_source);
  }
  ExecutionCounts ranges_only = counts;
  ranges_only.branches.clear();
  report.facts.push_back(
      {"Branches", fmt::format("{} was sampled without branches, so its line counts are estimates, "
                               "and it has no branch ratios or indirect call targets.",
                               module.name)});
  report.add_execution(id, ranges_only, functions_with_source);
}

void add_counts(Report& report, const ExportJob& job, const MergedSnapshots& merged,
                const HashSet<FunctionId>& functions_with_source) {
  const double least = kLeastCountedShare * report.profile().total(Measure::kSamples);
  for (uint32_t index = 0; index < report.names().modules().size(); ++index) {
    const Module& module = report.names().module(ModuleId{index});
    const auto found = merged.sum.binaries.find(module.build_id);
    if (!module.symbolizer || found == merged.sum.binaries.end()) continue;
    const BinarySamples& samples = found->second;
    if (job.has_binary() ? module.build_id != job.build_id() : sample_count(samples) < least)
      continue;
    if (std::ranges::any_of(samples.by_method, [](const auto& each) {
          const ContextTrie& contexts = each.second.execution.contexts;
          return contexts.size() > kMostCorrectedContexts ||
                 contexts.max_depth() != ContextTrie::kAnyDepth;
        })) {
      add_measured_execution(report, ModuleId{index}, samples,
                             raw_execution(module.symbolizer->code(), samples), raw_execution,
                             functions_with_source);
      report.facts.push_back(
          {"Profile", fmt::format("{} has {} samples, in so many contexts that its counts are "
                                  "shown uncorrected. `export` says whether they are enough.",
                                  module.name, sample_count(samples))});
      continue;
    }
    ExecutionCounts counts = estimate_execution(module.symbolizer->code(), samples);
    add_measured_execution(report, ModuleId{index}, samples, counts, estimate_execution,
                           functions_with_source);
    if (job.has_binary() || module.binary->features().has_usable_probes())
      report.facts.push_back(describe_profile(module, samples, std::move(counts), merged));
  }
}

int run_report(ReportOptions options) {
  // Flame graphs and tables of time have their own stacks. Only counts by caller lose depth.
  options.job.snapshots.row_limit.prefers_long_contexts = false;
  ExportJob job(options.job);
  const MergedSnapshots& merged = job.load([&](const std::string& id) {
    return NamedStacks::needs(id) || !job.has_binary() || id == job.build_id();
  });
  NamedStacks stacks(job, merged.sum);
  Report report(stacks.profile, stacks.names);
  report.cold_lifetime = options.job.cold_lifetime;
  report.facts = describe_recording(merged);
  for (const std::string& warning : stacks.warnings)
    report.facts.push_back({"Names", warning, true});
  add_counts(report, job, merged,
             options.is_page ? report.hot_functions(kFunctionsWithSource) : HashSet<FunctionId>());

  if (options.is_page) {
    SourceTexts sources(options.source_folders);
    job.write(format_report_page(report, options.omits_source ? nullptr : &sources));
    for (const Fact& fact : report.facts) {
      if (fact.is_warning) tell("forerun: warning: {}: {}\n", fact.subject, fact.text);
    }
  } else {
    if (winsize size{}; ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
      options.text.width = size.ws_col;
    job.write(format_report_text(report, options.text));
  }
  return job.exit_status();
}

}  // namespace

void add_report_command(CLI::App& app, int& status) {
  const auto options = std::make_shared<ReportOptions>();
  CLI::App& command = *app.add_subcommand("report", "Show where time and memory went");
  command.footer(
      "Examples:\n  forerun report out\n"
      "  forerun report /var/lib/forerun --since 1h --binary ./app --html app.html");
  add_snapshot_selection(command, options->job.snapshots);
  command
      .add_option("--binary", options->job.binary.binary,
                  "Only stacks that pass through this build, by path or build id")
      ->type_name("FILE");
  add_debug_file_flags(command, options->job.binary);
  add_debug_folders(command, options->job.debug_folders);
  command.add_option("-n,--rows", options->text.rows, "Rows in each table (default: 10)")
      ->check(CLI::Range(1, INT32_MAX).description(""))
      ->type_name("N");
  command.add_flag("--inlined", options->text.has_inlined_frames,
                   "In the tables, count inlined functions apart from their callers");
  add_cold_lifetime(command, options->job.cold_lifetime);
  CLI::Option* page =
      command.add_option("--html", options->job.output, "Write a page with flame graphs instead")
          ->type_name("FILE");
  command
      .add_option("--source-dir", options->source_folders,
                  "Look here for source files that have moved since the build")
      ->allow_extra_args(false)
      ->check(CLI::ExistingDirectory.description(""))
      ->type_name("DIR");
  command.add_flag("--no-source", options->omits_source, "Keep source code out of the page");
  command.callback([options, page, &status] {
    options->is_page = page->count() > 0;
    status = run_report(*options);
  });
}

}  // namespace forerun
