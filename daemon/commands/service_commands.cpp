#include "daemon/commands/service_commands.h"

#include <CLI/CLI.hpp>

#include "base/tell.h"
#include "daemon/service/service.h"
#include "daemon/service/store_files.h"

namespace forerun {
namespace {

namespace fs = std::filesystem;

// As `systemctl status` has it.
constexpr int kNotRunning = 3;

void add_config(CLI::App& command, std::optional<fs::path>& file) {
  command
      .add_option_function<std::string>(
          "--config", [&file](const std::string& path) { file = path; },
          fmt::format("The configuration file (default: {}, if it exists)", kDefaultConfigFile))
      ->type_name("FILE");
}

void add_daemon_command(CLI::App& app, int& status) {
  const auto source = std::make_shared<SettingsSource>();
  CLI::App& command = *app.add_subcommand("daemon", "Sample all the time, and keep snapshots");
  command.footer(
      "Each option replaces the setting of its name in the configuration file.\n"
      "SIGHUP reads that again, SIGUSR1 writes a snapshot now, and SIGTERM writes one and "
      "stops.\n\n"
      "Example:\n  sudo forerun daemon --unit 'app-*.service' --interval 1m");
  add_config(command, source->file);
  for (const SettingKind& kind : setting_kinds()) {
    const auto keep = [source, &kind](const std::vector<std::string>& values) {
      source->options.push_back({&kind, values});
      return true;
    };
    CLI::Option* option =
        command.add_option(fmt::format("--{}", kind.name), keep, std::string(kind.help))
            ->type_name(std::string(kind.value_name))
            ->multi_option_policy(kind.clear != nullptr ? CLI::MultiOptionPolicy::TakeAll
                                                        : CLI::MultiOptionPolicy::TakeLast);
    if (kind.value_name == "yes|no") option->expected(0, 1)->default_str("yes");
  }
  command.callback([source, &status] {
    try {
      source->apply_options({});
    } catch (const Error& error) {
      throw CLI::ValidationError(error.what());
    }
    status = Service(*source).run();
  });
}

struct StatusOptions {
  SettingsSource settings;
  std::optional<fs::path> store;
  bool is_json = false;
};

int run_status(const StatusOptions& options) {
  const fs::path store = options.store ? *options.store : options.settings.read().store;
  const fs::path file = store / kStatusFile;
  if (access(file.c_str(), R_OK) != 0) {
    if (errno == EACCES) fail("cannot read {}: run this as root, or in its group", file.string());
    tell("forerun: no daemon has used the store {}. Start one, or name its store with --store.\n",
         store.string());
    return kNotRunning;
  }
  Status status = parse_status(read_file(file), file);
  status.running = store_owner(store).has_value();  // A killed daemon could not say so.
  fmt::print("{}", options.is_json
                       ? to_json_text(status)
                       : describe(status, unix_seconds(std::chrono::system_clock::now())));
  return status.running ? 0 : kNotRunning;
}

void add_status_command(CLI::App& app, int& status) {
  const auto options = std::make_shared<StatusOptions>();
  CLI::App& command = *app.add_subcommand("status", "Show what the daemon samples, and its cost");
  command.footer(
      "The exit status is 3 if the daemon is not running.\n\nExample:\n  sudo forerun status "
      "--json");
  add_config(command, options->settings.file);
  command.add_option("--store", options->store, "The daemon's store (default: as configured)")
      ->type_name("DIR");
  command.add_flag("--json", options->is_json, "Write JSON");
  command.callback([options, &status] { status = run_status(*options); });
}

}  // namespace

void add_service_commands(CLI::App& app, int& status) {
  add_daemon_command(app, status);
  add_status_command(app, status);
}

}  // namespace forerun
