#pragma once

#include <cstddef>
#include <functional>

namespace forerun {

// The number of CPUs that this process may run on.
unsigned available_cpus();

// Calls `task` with each index below `count`, on at most `threads` threads, the caller's included.
// After a task throws, no more start, and the exception of the lowest index is rethrown.
void parallel_for(size_t count, unsigned threads, const std::function<void(size_t)>& task);

}  // namespace forerun
