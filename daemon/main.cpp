#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <exception>
#include <new>
#include <optional>

#include "base/error.h"
#include "base/overwrite_guard.h"
#include "base/tell.h"
#include "daemon/commands/convert.h"
#include "daemon/commands/doctor.h"
#include "daemon/commands/export.h"
#include "daemon/commands/merge.h"
#include "daemon/commands/recording_flags.h"
#include "daemon/commands/report.h"
#include "daemon/commands/service_commands.h"

namespace {

// CLI11 would report only that a subcommand is required.
void reject_unknown_subcommand(const CLI::App& app, std::string_view argument) {
  if (argument.starts_with('-')) return;
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  if (std::ranges::contains(names, argument)) return;
  throw CLI::ParseError(fmt::format("forerun: unknown subcommand {:?}. The subcommands are: {}.",
                                    argument, fmt::join(names, ", ")),
                        CLI::ExitCodes::ExtrasError);
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Samples running programs and writes the profiles that clang optimises with.",
               "forerun");
  app.footer(
      "Examples:\n  forerun doctor ./app\n  sudo forerun record -o out -- ./app\n"
      "  forerun report out --html app.html\n\n"
      "`forerun SUBCOMMAND --help` lists a subcommand's options.");
  app.set_version_flag("--version", "forerun " FORERUN_VERSION);
  app.require_subcommand(1);
  int status = 0;
  forerun::add_record_command(app, status);
  forerun::add_service_commands(app, status);
  forerun::add_export_command(app, status);
  forerun::add_merge_command(app, status);
  forerun::add_convert_command(app);
  forerun::add_report_command(app, status);
  forerun::add_doctor_command(app, status);
  try {
    if (argc > 1) reject_unknown_subcommand(app, argv[1]);
    // The daemon rewrites its own files, and checks `metrics-file` when it reads its settings.
    std::optional<forerun::OverwriteGuard> overwrite_guard;
    for (CLI::App* command : app.get_subcommands({})) {
      if (command->get_name() != "daemon")
        command->preparse_callback([&](size_t) { overwrite_guard.emplace(); });
    }
    app.parse(forerun::with_llvm_spellings(app, {argv, argv + argc}));
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      forerun::fail("cannot write to standard output");
  } catch (const CLI::ParseError& error) {
    return app.exit(error);
  } catch (const std::bad_alloc&) {
    forerun::tell("forerun: out of memory\n");
    return 1;
  } catch (const std::exception& error) {
    forerun::tell("forerun: {}\n", error.what());
    return 1;
  }
  return status;
}
