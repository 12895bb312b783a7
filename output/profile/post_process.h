#pragma once

#include "output/profile/pre_inliner.h"
#include "output/profile/profile_tree.h"
#include "output/profile_options.h"

namespace forerun {

// Every source file has its own functions of these names, so their counts would mix.
bool is_ambiguous_name(std::string_view function);

// Makes the counts of a freshly built profile agree with each other.
void reconcile_counts(Profile& profile, const ProfileOptions& options);

// Pre-inlines, trims and nests, as far as `options` ask.
void post_process(Profile& profile, const InliningFacts& facts, const ProfileOptions& options);

}  // namespace forerun
