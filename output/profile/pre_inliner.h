#pragma once

#include "output/profile/code_sizes.h"
#include "output/profile/inlining_scope.h"
#include "output/profile/profile_tree.h"
#include "output/profile/summary.h"
#include "output/profile_options.h"

namespace forerun {

// What the pre-inliner knows of the binary.
struct InliningFacts {
  std::optional<CodeSizes> sizes;      // Without it, a size is a number of profile entries.
  std::optional<InliningScope> scope;  // Without it, anything can be inlined anywhere.
  bool uses_lines = false;
};

// Decides for the whole program which calls the compiler should inline, callers first. A context
// that is not inlined joins its function's base profile, where the function's own turn sees it.
void pre_inline(ProfileNode& root, const Summary& summary, const InliningFacts& facts,
                const ProfileOptions& options);

}  // namespace forerun
