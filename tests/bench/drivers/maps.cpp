// Keeps a map of strings at a steady size. With the argument "stretches", it allocates flat out for
// four seconds instead, and prints the longest time in milliseconds for which that was slow.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <random>
#include <string>

namespace {

using Clock = std::chrono::steady_clock;

Clock::duration time_allocations() {
  const Clock::time_point begin = Clock::now();
  for (int count = 0; count < 200; ++count) {
    void* volatile object = malloc(64);
    free(object);
  }
  return Clock::now() - begin;
}

// A single probe makes a batch many times slower.
void print_longest_slow_stretch() {
  Clock::duration fastest = Clock::duration::max(), stretch{}, longest{};
  int slow_batches = 0;
  for (const auto end = Clock::now() + std::chrono::seconds(4); Clock::now() < end;) {
    const Clock::duration batch = time_allocations();
    fastest = std::min(fastest, batch);
    const bool is_slow = batch > 10 * fastest;
    slow_batches = is_slow ? slow_batches + 1 : 0;
    stretch = is_slow ? stretch + batch : Clock::duration();
    // Fewer are the scheduler's doing.
    if (slow_batches > 3) longest = std::max(longest, stretch);
  }
  std::printf("%.1f\n", std::chrono::duration<double, std::milli>(longest).count());
}

}  // namespace

int main(int count, char** /*arguments*/) {
  if (count > 1) return print_longest_slow_stretch(), 0;
  const char* rounds = std::getenv("ROUNDS");
  std::minstd_rand random;  // NOLINT: every run must do the same.
  std::map<std::string, std::string> values;
  for (long left = 100'000 * (rounds != nullptr ? std::strtol(rounds, nullptr, 10) : 1); left > 0;
       --left) {
    const std::string key = std::to_string(random() % 100'000);
    if (values.erase(key) == 0) values.emplace(key, std::string(20 + random() % 100, 'x'));
  }
  std::printf("%zu\n", values.size());
}
