// Spends a given number of rounds in the constructs that are hard to profile.

#include <cstdlib>

#include "work.h"

namespace {

volatile unsigned sink;

[[gnu::noinline]] unsigned collatz_steps(unsigned value) {
  unsigned steps = 0;
  for (; value > 1 && steps < 12; ++steps) {
    if (value % 2 == 0) {
      value /= 2;
    } else {
      sink = value = 3 * value + 1;
    }
  }
  return steps;
}

}  // namespace

// Same-named static functions, tail calls, mutual recursion and callbacks from libc.
[[gnu::noinline]] static unsigned mix(unsigned value) { return collatz_steps(value ^ sink); }

[[gnu::noinline]] unsigned tail_calls_twice(unsigned value) { return mix(value + sink); }

unsigned odd_depth(unsigned depth, unsigned value);

[[gnu::noinline]] unsigned even_depth(unsigned depth, unsigned value) {
  sink = depth == 0 ? collatz_steps(value) : odd_depth(depth - 1, value * 3);
  return sink + 1;
}

[[gnu::noinline]] unsigned odd_depth(unsigned depth, unsigned value) {
  sink = depth % 3 == 0 ? even_depth(depth, value) : odd_depth(depth - 1, value + 1);
  return sink + 2;
}

static int compare(const void* left, const void* right) {
  return static_cast<int>(collatz_steps(*static_cast<const unsigned*>(left) % 8)) -
         static_cast<int>(*static_cast<const unsigned*>(right) % 8);
}

unsigned never_called(unsigned value) { return collatz_steps(value) * collatz_steps(sink); }

extern "C" int run_mixed(int rounds) {
  unsigned state = 1;
  for (int round = 0; round < rounds; ++round) {
    sink = tail_calls_twice(next_random(state));
    sink = even_depth(next_random(state) % 9, state);
    sink = shape_for(next_random(state)).area(state);
    sink = run_steps(state);
    if (round % 4 != 0) continue;
    unsigned values[4];
    for (unsigned& value : values) value = next_random(state);
    std::qsort(values, 4, sizeof *values, compare);
  }
  return 0;
}

int main(int argc, char** argv) {
  return argc == 2 ? run_mixed(static_cast<int>(std::strtol(argv[1], nullptr, 10))) : 2;
}
