#pragma once

#include <chrono>

namespace forerun {

// What a sampling interrupt takes from the thread that it hits, without any BPF. No counter shows
// this, and under a hypervisor it can rival the rest of a sample. Measuring takes about 30 ms.
std::chrono::nanoseconds measure_interrupt_cost();

}  // namespace forerun
