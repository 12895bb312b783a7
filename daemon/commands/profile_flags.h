#pragma once

#include "output/profile_options.h"
#include "symbolize/binary.h"

namespace CLI {
class App;
}

namespace forerun {

// Adds llvm-profgen's options for a profile's contents, all but --format. `options` must outlive
// parsing.
void add_profile_flags(CLI::App& command, ProfileOptions& options);

// Adds --debug-binary and --dwp.
void add_debug_file_flags(CLI::App& command, BinaryPaths& paths);

}  // namespace forerun
