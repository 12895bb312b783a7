// Usage: uneven_traces ROUNDS
// A dispatch loop whose operations differ widely in time per instruction, and in how far run-ahead
// gets in them. Both bias the raw counts. Every round does statistically the same work.

#include <stdint.h>
#include <stdlib.h>
#include <x86intrin.h>

#include "spin.h"

enum { kTableSize = 64, kOperationsPerRound = 1000 };

static uint64_t random_state = 88172645463325252;
static unsigned table[kTableSize];

static uint64_t generate_random(void) {
  random_state ^= random_state << 13;
  random_state ^= random_state >> 7;
  return random_state ^= random_state << 17;
}

NOINLINE static unsigned compute_gcd(unsigned a, unsigned b) {
  while (b != 0) {
    const unsigned remainder = a % b;
    a = b;
    b = remainder;
  }
  return a;
}

NOINLINE static unsigned count_collatz_steps(unsigned value) {
  unsigned step_count = 0;
  for (value = value % 32 + 1; value != 1; step_count++) {
    if (value % 2 == 0) {
      value /= 2;
    } else {
      sink = value = 3 * value + 1;
    }
  }
  return step_count;
}

NOINLINE static unsigned insert_sorted(unsigned value) {
  unsigned index = value % 16;
  for (; index > 0 && table[index - 1] > value; index--) table[index] = table[index - 1];
  table[index] = value;
  return index;
}

NOINLINE static unsigned hash_digits(unsigned value) {
  unsigned hash = 0;
  for (; value != 0; value /= 10) hash = hash * 31 + table[value % kTableSize];
  return hash;
}

NOINLINE static unsigned reduce_fraction(unsigned value) {
  return compute_gcd(value % 1000, 360) + 1;
}

// Fences take much time in few instructions.
NOINLINE static unsigned publish_value(unsigned value) {
  for (unsigned count = value % 8 + 4; count > 0; count--) {
    table[16 + count] = value;
    _mm_mfence();
  }
  return value;
}

// Run-ahead cannot know the time, so a trace ends at the branch that depends on it. The branch is
// never taken, which keeps the exact counts the same in every run.
NOINLINE static unsigned check_deadline(unsigned value) {
  if (__rdtsc() == 0) abort();
  return value;
}

NOINLINE static void run_round(void) {
  static unsigned (*const operations[])(unsigned) = {count_collatz_steps, insert_sorted,
                                                     hash_digits, reduce_fraction};
  for (unsigned count = 0; count < kOperationsPerRound; count++) {
    const uint64_t random = generate_random();
    const unsigned result = check_deadline(operations[random >> 62]((unsigned)random));
    if (count % 2 == 0) check_deadline(publish_value(result));
    if (result % 4 == 0) table[32 + result % 32] = result;
  }
}

int main(int argc, char** argv) {
  for (long round_count = argc > 1 ? strtol(argv[1], NULL, 10) : 1; round_count > 0; round_count--)
    run_round();
}
