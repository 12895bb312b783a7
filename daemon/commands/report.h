#pragma once

namespace CLI {
class App;
}

namespace forerun {

// Adds a subcommand that, if chosen, runs during parsing and sets `status`.
void add_report_command(CLI::App& app, int& status);

}  // namespace forerun
