// AddressSanitizer's shared runtime aborts unless it is the first library, because an earlier one
// could take the allocator's calls away from it. This library forwards every call to it.

#include "heap_sampler/sampling.h"

// The executable's definition and ASAN_OPTIONS both override this. CMakeLists.txt describes the
// alias that works with those too.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
EXPORTED const char* __asan_default_options(void) { return "verify_asan_link_order=0"; }
