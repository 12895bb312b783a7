#include "daemon/commands/flag_types.h"

#include "base/error.h"

namespace forerun {
namespace {

using FlagDuration = std::chrono::duration<double>;

void add_duration_option(CLI::App& command, const std::string& name, const std::string& help,
                         BareNumber bare_number, FlagDuration min, FlagDuration max,
                         const std::function<void(FlagDuration)>& store) {
  const auto parse_and_store = [=](const std::string& text) {
    try {
      const FlagDuration duration = parse_duration(text, bare_number);
      if (duration < min || duration > max)
        fail("expected a duration from {:g}s to {:.0f}s", min.count(), max.count());
      store(duration);
    } catch (const Error& error) {
      throw CLI::ValidationError(fmt::format("{} {}", name, text), error.what());
    }
  };
  command.add_option_function<std::string>(name, parse_and_store, help)->type_name("TIME");
}

}  // namespace

void add_duration(CLI::App& command, const std::string& name,
                  std::optional<std::chrono::duration<double>>& duration, const std::string& help,
                  BareNumber bare_number) {
  add_duration_option(command, name, help, bare_number, FlagDuration(0.001), FlagDuration(1e9),
                      [&duration](FlagDuration value) { duration = value; });
}

void add_snapshot_selection(CLI::App& command, SnapshotSelection& selection) {
  command.add_option("SOURCE", selection.sources, "Snapshot files, or folders that hold some")
      ->required();
  add_duration(command, "--since", selection.since,
               "Use only snapshots that ended this recently, such as 24h", BareNumber::kRejected);
}

void add_cold_lifetime(CLI::App& command, std::chrono::duration<double>& lifetime) {
  // clang's threshold is in whole seconds.
  add_duration_option(command, "--heap-cold-after",
                      "The lifetime from which clang is to call memory cold (default: 200s)",
                      BareNumber::kSeconds, FlagDuration(1), FlagDuration(1e6),
                      [&lifetime](FlagDuration value) {
                        lifetime = std::chrono::round<std::chrono::seconds>(value);
                      });
}

void add_debug_folders(CLI::App& command, std::vector<std::filesystem::path>& folders) {
  command.add_option("--debug-dir", folders, "Look here for binaries and debug files, by build id")
      ->allow_extra_args(false)
      ->check(CLI::ExistingDirectory.description(""))
      ->type_name("DIR");
}

}  // namespace forerun
