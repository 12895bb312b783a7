#include "daemon/service/interrupt_cost.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "daemon/capture/perf_event.h"

namespace forerun {

// Spins on the clock under a timer of its own: the longest gaps between readings are its
// interrupts. Their median ignores the few that come from anything else.
std::chrono::nanoseconds measure_interrupt_cost() {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::nanoseconds kPeriod = std::chrono::milliseconds(1);
  constexpr size_t kInterrupts = 32;

  perf_event_attr timer{.type = PERF_TYPE_SOFTWARE, .size = sizeof timer};
  timer.config = PERF_COUNT_SW_CPU_CLOCK;
  timer.sample_period = kPeriod.count();
  const FileDescriptor event = try_open_perf_event(timer, {.pid = 0});

  std::vector<std::chrono::nanoseconds> longest(kInterrupts);  // A heap, the shortest first.
  std::chrono::nanoseconds spun{};
  for (Clock::time_point last = Clock::now(); spun < kInterrupts * kPeriod;) {
    const Clock::time_point now = Clock::now();
    const std::chrono::nanoseconds gap = now - std::exchange(last, now);
    spun += std::min(gap, kPeriod);  // The timer stops while another thread runs.
    if (gap <= longest.front() || gap >= kPeriod) continue;
    std::ranges::pop_heap(longest, std::greater());
    longest.back() = gap;
    std::ranges::push_heap(longest, std::greater());
  }
  std::ranges::sort(longest);
  return longest[kInterrupts / 2];
}

}  // namespace forerun
