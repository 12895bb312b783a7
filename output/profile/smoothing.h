#pragma once

#include "output/profile/profile_tree.h"

namespace forerun {

// clang takes a count of zero as proof, and gives such code its worst registers and no inlining.
// Sampling shows only that it is rare. This gives each listed location a small count.
void smooth_counts(Profile& profile);

// clang keeps 32 bits of a count, which a fleet's day can exceed. This divides all counts if need
// be.
void fit_counts_to_clang(Profile& profile);

// What a stored profile's counts were multiplied by, going by whether its unseen probes have the
// count that smoothing gives them.
double smoothing_factor_of(const Profile& profile);

}  // namespace forerun
