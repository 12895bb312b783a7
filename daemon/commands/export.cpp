#include "daemon/commands/export.h"

#include "daemon/commands/export_formats/execution.h"
#include "daemon/commands/export_formats/heap.h"
#include "daemon/commands/export_formats/stacks.h"
#include "daemon/commands/export_job.h"
#include "daemon/commands/flag_types.h"
#include "daemon/commands/profile_flags.h"

namespace forerun {
namespace {

std::vector<std::pair<std::string, ExportFormat>> formats() {
  return {
      {"extbinary", export_extbinary}, {"text", export_text},
      {"bolt", export_bolt},           {"counts", export_counts},
      {"pprof", export_pprof},         {"folded", export_folded},
      {"memprof", export_memprof},     {"memprof-yaml", export_memprof_yaml},
  };
}

std::vector<std::pair<std::string, Measure>> measures() {
  std::vector<std::pair<std::string, Measure>> all;
  for (const MeasureName& name : kMeasureNames) all.emplace_back(name.type, next_id<Measure>(all));
  return all;
}

}  // namespace

void add_export_command(CLI::App& app, int& status) {
  const auto options = std::make_shared<ExportOptions>();
  options->format = export_extbinary;
  CLI::App& command = *app.add_subcommand("export", "Write a profile from snapshots");
  command.footer(
      "Examples:\n  forerun export out --binary ./app -o app.prof\n"
      "  forerun export /snapshots --binary BUILD_ID --debug-dir /builds --since 24h -o app.prof\n"
      "  forerun export out --format pprof -o cpu.pb.gz");
  add_snapshot_selection(command, options->snapshots);
  command.add_option("--binary", options->binary.binary, "The build that ran, by path or build id");
  add_debug_file_flags(command, options->binary);
  add_debug_folders(command, options->debug_folders);
  command.add_option("-o,--output", options->output, "The file to write")->required();
  add_choice(command, "--format", options->format, formats(), "What to write (default: extbinary)");
  add_choice(command, "--sample-type", options->measure, measures(),
             "What the folded format counts (default: cpu, in microseconds)");
  command.add_flag("--raw-counts", options->raw_counts,
                   "Do not correct the counts for the bias of sampling");
  command
      .add_option("--max-rows", options->snapshots.row_limit.max_rows,
                  "Shorten calling contexts until there are at most this many contexts, ranges and "
                  "branches")
      ->check(CLI::PositiveNumber.description(""))
      ->capture_default_str()
      ->type_name("N");
  add_cold_lifetime(command, options->cold_lifetime);
  add_profile_flags(command, options->profile);
  command.callback([options, &status] {
    ExportJob job(*options);
    options->format(job);
    status = job.exit_status();
  });
}

}  // namespace forerun
