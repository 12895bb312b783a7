// Five kinds of memory that all come from one wrapper, each with a size of its own. Only the idle
// kind is cold. Usage: contexts SECONDS

#include <chrono>
#include <cstdlib>

#include "start.h"
#include "wrapper.h"

namespace {

using Clock = std::chrono::steady_clock;
constexpr size_t kMiB = 1 << 20;
constexpr int kSmallObjects = 8000, kSmallPerRound = 50;

volatile char* idle;
volatile char* busy;
volatile char* only_read;
volatile char* small[kSmallObjects];
int small_count;

[[gnu::noinline]] void make_idle() { idle = allocate(512 * kMiB); }
[[gnu::noinline]] void make_busy() { busy = allocate(257 * kMiB); }
[[gnu::noinline]] void make_only_read() { only_read = allocate(258 * kMiB); }

// The first is a large buffer that stays idle, and must not hide the others.
[[gnu::noinline]] void make_small() {
  small[small_count] = allocate(small_count == 0 ? 259 * kMiB : 768);
  ++small_count;
}

[[gnu::noinline]] void use_short_lived() {
  volatile char* buffer = allocate(260 * kMiB);
  buffer[0] = 1;
  delete[] buffer;
}

void work() {
  for (size_t index = 0; index < kMiB / 4; index += 8) busy[index] = 1;
  for (size_t index = 0; index < kMiB / 4; index += 8) only_read[index];
  for (int index = 1; index < small_count; ++index) small[index][0] = 1;
}

}  // namespace

int main(int /*count*/, char** arguments) {
  wait_for_start();
  const auto end = Clock::now() + std::chrono::duration<double>(std::strtod(arguments[1], nullptr));
  make_idle();
  make_busy();
  make_only_read();
  do {
    for (int left = kSmallPerRound; left > 0 && small_count < kSmallObjects; --left) make_small();
    use_short_lived();
    for (const auto next = Clock::now() + std::chrono::milliseconds(10); Clock::now() < next;)
      work();
  } while (Clock::now() < end);
}
