#pragma once

#include "output/profile/builders.h"

namespace forerun {

// Moves the counts of the versions of multiversioned functions to their base profiles, as clang
// inlines no call through an ifunc, and warns of the versions whose profiles clang ignores.
void restart_clone_contexts(const Binary& binary, const BuildJob& job, Profile& profile);

}  // namespace forerun
