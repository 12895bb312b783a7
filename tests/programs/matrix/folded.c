// Three functions with the same machine code, but different line offsets and inlined callees.

#include "workload.h"

DEFINE_MARKER(mark_then)
DEFINE_MARKER(mark_else)
DEFINE_MARKER(mark_inlined)

#define DEFINE_INLINEE(name)                              \
  static inline void name(unsigned long counter) {        \
    if (GET_PHASE(counter, 1) < 1) mark_inlined(counter); \
    checksum = checksum + 1;                              \
  }

DEFINE_INLINEE(inlinee_a)
DEFINE_INLINEE(inlinee_b)
DEFINE_INLINEE(inlinee_c)

NOINLINE void folded_first(unsigned long counter) {
  if (GET_PHASE(counter, 0) < 2) {
    mark_then(counter);
  } else {
    mark_else(counter);
  }
  inlinee_a(counter);
}

NOINLINE void folded_second(unsigned long counter) {
  // These two lines give mark_then() the line offset that mark_else() has in the function
  // above.
  if (GET_PHASE(counter, 0) < 2) {
    mark_then(counter);
  } else {
    mark_else(counter);
  }
  inlinee_b(counter);
}

NOINLINE void folded_third(unsigned long counter) {
  if (GET_PHASE(counter, 0) < 2)
    mark_then(counter);
  else
    mark_else(counter);
  inlinee_c(counter);
}

void run_iteration(unsigned long counter) {
  if (counter == 0) {
    folded_first(counter);
    folded_third(counter);
  }
  folded_second(counter);
  checksum = checksum + 2;
}
