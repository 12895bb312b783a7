#pragma once

#include <vector>

#include "output/profile/profile_tree.h"

// The order in which both file formats list things.
namespace forerun {

// The top-level profiles by context: by name, then by call site, outermost frame first.
std::vector<const ProfileNode*> profiles_by_context(const Profile& profile);
// Largest total first.
std::vector<const ProfileNode*> profiles_by_total(const Profile& profile);
// By call site, then by name. Empty if the profile has contexts.
std::vector<const ProfileNode*> inlinees_of(const ProfileNode& node, const Profile& profile);
// Most frequent first.
std::vector<CallCount> ranked_calls(const FunctionSamples& samples, Location location);

}  // namespace forerun
