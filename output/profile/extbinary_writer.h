#pragma once

#include <span>
#include <string>

#include "output/profile/profile_tree.h"
#include "output/profile_options.h"

namespace forerun {

// LLVM's extensible binary form. Clang takes a function in `symbols` that has no samples as cold.
std::string write_extbinary_profile(const Profile& profile, std::span<const Name> symbols,
                                    const EncodingOptions& options);

}  // namespace forerun
