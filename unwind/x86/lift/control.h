#pragma once

#include "unwind/x86/lift/builder.h"
#include "unwind/x86/thunks.h"

namespace forerun::lift {

// Lifts a branch into a thunk as `branch`, so that a trace holds none of the thunk's own branches.
void lift_thunk_branch(Builder& b, const ThunkBranch& branch);

}  // namespace forerun::lift
