// Indirect calls that clang could not promote from a plain count of the probes.

#include "spin.h"

typedef unsigned (*Handler)(unsigned);

#define DEFINE_HANDLER(name) \
  unsigned name(unsigned value) { return sink = value * __LINE__; }

DEFINE_HANDLER(usual)
DEFINE_HANDLER(second)
DEFINE_HANDLER(third)
DEFINE_HANDLER(fourth)
DEFINE_HANDLER(compare)

static volatile unsigned other_sink;
Handler comparer = compare;
Handler handlers[] = {usual, usual, usual, usual, usual, second, third, fourth};

// The compiler makes one call of these two, and drops their probes.
NOINLINE unsigned merged(unsigned roll, Handler handler) {
  unsigned result = 0;
  if (roll % 4 == 0) {
    sink = roll;
    result = handler(roll + 1);
  } else {
    other_sink = other_sink + 1;
    result = handler(roll * 3);
  }
  return result + sink;
}

// Only one target has the share that clang promotes.
NOINLINE unsigned spread(unsigned roll) { return handlers[roll % 8](roll) + sink; }

NOINLINE void rarely_fails(unsigned roll) {
  if (roll == ~0U) other_sink = other_sink / roll;
  sink = roll;
}

int main(void) {
  unsigned random = 1;
  FOR_MILLISECONDS(400) {
    random = random * 1664525 + 1013904223;
    rarely_fails((merged(random >> 8, comparer) + spread(random >> 12)) >> 1);
  }
}
