#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace forerun {

// The files among `sources`, and those named *.frs at any depth in the folders among them, sorted.
// A source that is absent is an error. A folder below one that cannot be read adds to `problems`.
std::vector<std::filesystem::path> find_snapshot_files(
    const std::vector<std::filesystem::path>& sources, std::vector<std::string>& problems);

}  // namespace forerun
