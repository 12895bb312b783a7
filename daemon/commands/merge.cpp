#include "daemon/commands/merge.h"

#include <map>

#include "base/error.h"
#include "base/file.h"
#include "base/input_files.h"
#include "base/overwrite_guard.h"
#include "base/tell.h"
#include "daemon/commands/flag_types.h"
#include "daemon/commands/profile_advice.h"
#include "daemon/store/snapshot_catalog.h"

namespace forerun {
namespace {

namespace fs = std::filesystem;

struct MergeOptions {
  SnapshotSelection snapshots;
  fs::path output;
  bool is_forced = false;
  std::optional<std::chrono::duration<double>> resolution = std::chrono::hours(1);
};

// By the periods in which an entry's first and last snapshots ended. Keeping both means that a sum
// of a whole day does not blur the hour that it ends in.
using Periods = std::map<std::pair<int64_t, int64_t>, std::vector<CatalogEntry>>;

Periods group_by_period(const std::vector<CatalogEntry>& entries,
                        std::chrono::duration<double> resolution) {
  const auto length = std::chrono::round<std::chrono::nanoseconds>(resolution);
  Periods periods;
  for (const CatalogEntry& entry : entries) {
    if (entry.part.has_unknown_sections) {
      fail(
          "{} comes from a newer forerun, and merging here would lose some of it: upgrade this one",
          entry.file.string());
    }
    const auto [first, last] = entry.part.origins.ends();
    periods[{first.time_since_epoch() / length, last.time_since_epoch() / length}].push_back(entry);
  }
  return periods;
}

bool is_snapshot_file(const fs::path& path) {
  std::error_code ignored;
  // The extension covers a snapshot that is damaged or unreadable.
  return has_file_prefix(path, "FORERUN") ||
         (path.extension() == ".frs" && fs::is_regular_file(path, ignored) &&
          !fs::is_empty(path, ignored));
}

int run_merge(const MergeOptions& options) {
  std::error_code ignored;
  const bool replaces_a_file = fs::is_regular_file(options.output, ignored);
  OutputFile output(options.output, kSnapshotMode);
  SnapshotCatalog catalog(options.snapshots.sources, options.snapshots.oldest());
  const bool is_in_place = is_registered_input(options.output);
  if (!is_in_place && !options.is_forced && is_snapshot_file(options.output)) {
    fail(
        "{} is a snapshot file that is not among the inputs. Add it as a SOURCE to keep its "
        "snapshots, or pass --force to replace it.",
        options.output.string());
  }
  const Periods periods = group_by_period(catalog.entries(), *options.resolution);
  size_t count = 0, bytes = 0, periods_left = periods.size();
  for (const auto& [period, entries] : periods) {
    const SnapshotSum sum = catalog.add_up(entries, [](const std::string&) { return true; });
    const std::string part = encode_merged_part(sum.counts, sum.origins, --periods_left == 0);
    output.write(part);
    count += sum.origins.snapshots.size();
    bytes += part.size();
  }
  if (count == 0) catalog.fail_empty();
  print_omissions(catalog.problems(), catalog.notes());
  // The old file may be the only copy of what was skipped.
  if (replaces_a_file && !catalog.problems().empty()) {
    fail(
        "{} is untouched, since some input was skipped. Merge into a new file to go on without it.",
        options.output.string());
  }
  unregister_input(options.output);
  output.commit();
  tell("Merged {} snapshots into {}, {:.1f} MB.\n", count, options.output.string(),
       static_cast<double>(bytes) / 1e6);
  if (const std::vector<Origin>& excluded = catalog.get_excluded_snapshots(); !excluded.empty()) {
    std::chrono::duration<double> recorded{};
    for (const Origin& origin : excluded) recorded += origin.length;
    tell("Dropped {} of {} snapshots ({} of recording){}.\n", excluded.size(),
         count + excluded.size(), describe_duration(recorded),
         options.snapshots.since
             ? fmt::format(", with --since at {}", describe_duration(*options.snapshots.since))
             : "");
  }
  return catalog.problems().empty() ? 0 : kSomeSnapshotsSkipped;
}

}  // namespace

void add_merge_command(CLI::App& app, int& status) {
  const auto options = std::make_shared<MergeOptions>();
  CLI::App& command = *app.add_subcommand("merge", "Compact many snapshots into one file");
  command.footer("Example:\n  forerun merge /snapshots/monday -o /archive/monday.frs");
  add_snapshot_selection(command, options->snapshots);
  command.add_option("-o,--output", options->output, "The file to write, named *.frs")->required();
  add_duration(command, "--resolution", options->resolution,
               "Keep a sum for each period this long, for --since to choose from (default: 1h)",
               BareNumber::kRejected);
  command.add_flag("--force", options->is_forced,
                   "Replace a snapshot file that is not among the inputs");
  command.callback([options, &status] { status = run_merge(*options); });
}

}  // namespace forerun
