#pragma once

#include <filesystem>
#include <string>

namespace forerun {

enum class BuildPart : uint8_t { kProgram, kDebugInfo };

// Whether DEBUGINFOD_URLS names a server.
bool has_debuginfod_servers();

// Returns the file in the user's debuginfod cache. Throws if no server supplies it.
std::filesystem::path fetch_from_debuginfod(const std::string& build_id, BuildPart part);

}  // namespace forerun
