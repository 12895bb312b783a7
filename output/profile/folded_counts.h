#pragma once

#include "output/profile/builders.h"

namespace forerun {

// Identical code folding makes several functions one, and samples cannot tell which of them ran.
// This gives each an equal share of the counts, at its own locations. Runs before the pre-inliner,
// and leaves it no call into or out of a folded function, since the callers are as ambiguous.
void share_folded_counts(const Binary& binary, const BuildJob& job, Profile& profile);

}  // namespace forerun
