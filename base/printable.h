#pragma once

#include <string>
#include <string_view>

namespace forerun {

// Valid UTF-8 that no terminal acts on: control characters, direction overrides and invalid bytes
// become \xNN. Any program can choose the names of its symbols, files and threads.
std::string printable(std::string_view text);

}  // namespace forerun
