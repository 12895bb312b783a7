#include "daemon/commands/record_output.h"

#include <fcntl.h>
#include <unistd.h>

#include <ranges>

#include "base/error.h"
#include "base/overwrite_guard.h"
#include "base/tell.h"
#include "daemon/capture/child_process.h"
#include "daemon/commands/heap_summary.h"
#include "daemon/commands/profile_advice.h"
#include "daemon/commands/snapshot_sources.h"
#include "daemon/commands/statistics_report.h"
#include "snapshot/encoding.h"

namespace forerun {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> find_target_executable(const RecordOptions& options) {
  if (options.pid) return fmt::format("/proc/{}/exe", *options.pid);
  return options.command.empty() ? std::nullopt : find_program(options.command.front());
}

// Reports a failure instead of throwing it, so that it costs only its own file.
bool attempt(const auto& action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    tell("forerun: {}\n", error.what());
    return false;
  }
}

}  // namespace

RecordOutput::RecordOutput(const RecordOptions& options)
    : profiles_{
          .output_directory = options.folder,
          .cold_lifetime = options.cold_lifetime,
          .uses_default_heap_sampler = !options.command.empty() && !options.heap.sample_interval} {
  std::error_code error;
  fs::create_directories(options.folder, error);
  if (!error && faccessat(AT_FDCWD, options.folder.c_str(), W_OK | X_OK, AT_EACCESS) != 0)
    error.assign(errno, std::generic_category());
  if (error)
    fail("cannot write to the folder {}: {}. Choose another with -o.", options.folder.string(),
         error.message());
  // The command may be a script, and an argument may name a script or its data.
  if (const auto executable = find_target_executable(options)) register_input(*executable);
  for (const std::string& argument : options.command | std::views::drop(1))
    register_input(argument);
  if (options.statistics) statistics_.emplace(*options.statistics);
}

void RecordOutput::inspect_target(const RecordOptions& options) {
  const std::optional<fs::path> executable = find_target_executable(options);
  if (!executable || !options.executables.empty()) return;
  profiles_.target = inspect_target_build(
      *executable, options.pid ? fmt::format("process {}", *options.pid) : options.command.front());
  if (profiles_.target && !profiles_.target->warning.empty())
    tell("forerun: warning: {}\n", profiles_.target->warning);
}

bool RecordOutput::write(Recorder& recorder, const Method& method, int cancel_fd) {
  Snapshot snapshot = recorder.finish();
  const fs::path snapshot_path =
      (profiles_.output_directory / file_name_of(snapshot)).lexically_normal();
  bool is_whole =
      attempt([&] { write_file(snapshot_path, encode_snapshot(snapshot), kSnapshotMode); });

  tell("Recorded {}. Branch source: {}.\n{}", describe_duration(snapshot.end - snapshot.begin),
       describe(method), summarise(recorder.statistics()));
  if (recorder.heap() != nullptr) tell("{}", summarise_heap_capture(snapshot.counters));
  for (const std::string& problem : recorder.take_problems()) tell("          {}\n", problem);
  if (is_whole) tell("Snapshot: {}\n", snapshot_path.string());

  is_whole &= attempt([&] { recorder.commit_dump(); });
  is_whole &= !statistics_ || attempt([&] {
    statistics_->write(statistics_json(recorder.statistics(), method, snapshot, recorder.files()));
    statistics_->commit();
  });
  return write_record_profiles(std::move(snapshot), recorder.files(), profiles_, cancel_fd) &&
         is_whole;
}

}  // namespace forerun
