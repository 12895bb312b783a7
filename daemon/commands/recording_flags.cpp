#include "daemon/commands/recording_flags.h"

#include <CLI/CLI.hpp>

#include "base/error.h"
#include "daemon/capture/target_patterns.h"
#include "daemon/commands/flag_types.h"
#include "daemon/commands/record.h"

namespace forerun {
namespace {

void add_patterns(CLI::App& command, const std::string& name, std::vector<std::string>& patterns,
                  std::string (*parse)(std::string_view), const std::string& help) {
  command.add_option(name, patterns, help)
      ->transform([parse](const std::string& text) {
        try {
          return parse(text);
        } catch (const Error& error) {
          throw CLI::ValidationError(error.what());
        }
      })
      ->allow_extra_args(false)
      ->type_name("PATTERN");
}

void add_target_flags(CLI::App& command, RecordOptions& options) {
  command.add_option("COMMAND", options.command, "Run this and sample it, with its children");
  command.add_option("-p,--pid", options.pid, "Sample this process, with its children")
      ->check(CLI::Range(1, INT32_MAX).description(""));
  command
      .add_option("--cgroup", options.cgroups.folders,
                  "Sample everything in this cgroup v2 folder; may be repeated")
      ->allow_extra_args(false)
      ->type_name("PATH");
  add_patterns(command, "--unit", options.cgroups.units, parse_unit,
               "Sample the systemd units that match; may be repeated");
  command.add_flag("-a,--all")->description("Sample the whole machine");
  add_patterns(command, "--executable", options.executables, parse_executable,
               "Of the target, sample only the programs that match; may be repeated");
}

void add_heap_flags(CLI::App& command, RecordOptions& options) {
  CLI::Option* heap = command.add_flag("--heap", options.profiles_heap,
                                       "Also sample allocations, and write MemProf profiles");
  command
      .add_option_function<double>(
          "--heap-budget",
          [&options](double percent) { options.heap.overhead_budget = percent / 100; },
          "How much allocator probes may slow each process; 0 forbids them (default: 5%)")
      ->transform([](const std::string& text) {
        return text.ends_with('%') ? text.substr(0, text.size() - 1) : text;
      })
      ->check((CLI::Range(0.0, 0.0) | CLI::Range(0.01, 100.0)).description(""))
      ->type_name("PERCENT")
      ->needs(heap);
  command
      .add_option("--heap-interval", options.heap.sample_interval,
                  "The mean bytes between sampled allocations (default: 512KiB with the sampler, "
                  "32KiB with allocator probes)")
      ->transform(CLI::AsSizeValue(true).description(""))
      ->check(CLI::Range(1, 1 << 30).description(""))
      ->type_name("SIZE")
      ->needs(heap);
  add_cold_lifetime(command, options.cold_lifetime);
}

}  // namespace

void add_record_command(CLI::App& app, int& status) {
  const auto options = std::make_shared<RecordOptions>();
  CLI::App& command =
      *app.add_subcommand("record", "Sample a program, and write a snapshot and its profiles");
  command.footer(
      "Examples:\n  forerun record -o out -- ./app ARGUMENTS\n  forerun record -o out -p 1234 -d "
      "30s");
  command.positionals_at_end();
  add_target_flags(command, *options);
  add_duration(command, "-d,--duration", options->duration,
               "Stop after this long, such as 30s or 5m");
  command
      .add_option("-F,--frequency", options->sampling.frequency_hz,
                  "Samples per second of CPU time")
      ->check(CLI::Range(1U, kMaxFrequencyHz))
      ->capture_default_str();
  command.add_option("-o,--output", options->folder, "The folder to write to (default: this one)")
      ->type_name("DIR");
  add_choice<std::optional<branch_source>>(
      command, "--branches", options->sampling.source,
      {{"auto", std::nullopt},
       {"lbr", SOURCE_LBR},
       {"runahead", SOURCE_RUN_AHEAD},
       {"none", SOURCE_NONE}},
      "Where branches come from (default: auto, which is runahead)");
  command.add_flag("--timer", options->sampling.timer_only,
                   "Use none of the CPU's counters, which only --branches lbr needs");
  command
      .add_option("--trace-length", options->sampling.branches_per_trace,
                  "End run-ahead after this many taken branches")
      ->check(CLI::Range(1, MAX_BRANCHES));
  add_heap_flags(command, *options);
  command
      .add_option("--dump-traces", options->trace_dump,
                  "Also write the raw samples as perf-script text")
      ->type_name("FILE");
  command.add_option("--stats", options->statistics, "Also write statistics as JSON")
      ->type_name("FILE");
  command.callback([options, &command, &status] {
    const std::array is_given{!options->command.empty(), options->pid.has_value(),
                              !options->cgroups.is_whole_machine(), command.count("--all") > 0};
    if (std::ranges::count(is_given, true) != 1) {
      throw CLI::ValidationError(
          "record", "give one target: -- COMMAND, -p PID, --cgroup PATH, --unit PATTERN or -a");
    }
    status = run_record(*options);
  });
}

}  // namespace forerun
