// One call of operator new with two callers. It brings its own hinted operator, which prints hints.

#include <cstdio>
#include <cstdlib>

#include "../targets/spin.h"

enum class __hot_cold_t : unsigned char;  // NOLINT

#ifdef PRINTS_HINTS
// LTO would drop it before the hints call it.
[[gnu::used]] NOINLINE void* operator new[](size_t size, __hot_cold_t hint) {
  std::printf("hint %d\n", static_cast<int>(hint));
  return std::malloc(size);
}
#endif

char* volatile kept;

// Each fits on one line, so that a profile can name its call by a line offset of 0.
extern "C" {
NOINLINE void allocate(size_t size) { kept = new char[size]; }
NOINLINE void idle() { sink = (allocate(1000), 1); }
NOINLINE void busy() { sink = (allocate(2000), 2); }
}

int main() {
  idle();
  busy();
}
