#pragma once

namespace CLI {
class App;
}

namespace forerun {

// Adds `daemon` and `status`. The chosen one runs during parsing and sets `status`.
void add_service_commands(CLI::App& app, int& status);

}  // namespace forerun
