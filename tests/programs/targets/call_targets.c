// An indirect call and an indirect tail call, whose targets are `rare` 25% and `often` 75% of the
// time, and a call through the PLT. The argument is the CPU time in milliseconds.

#include <stdlib.h>

#include "spin.h"

NOINLINE void rare(unsigned value) { sink = sink + value * 3; }
NOINLINE void often(unsigned value) { sink = sink ^ value >> 5; }

void (*volatile targets[4])(unsigned) = {rare, often, often, often};

NOINLINE void call_target(unsigned value) {
  // GCC's call frame information for an inline thunk is right only in a frame of 16 bytes.
  volatile unsigned locals[16];
  locals[0] = value;
  targets[value >> 30](value);
  sink = locals[0];
}

NOINLINE void tail_call_target(unsigned value) { targets[value >> 30](value); }

int main(int argc, char** argv) {
  const long milliseconds = argc > 1 ? strtol(argv[1], NULL, 10) : 500;
  unsigned random = 1, seed = 1;
  FOR_MILLISECONDS(milliseconds) {
    call_target(random = random * 1664525 + 1013904223);
    tail_call_target(random = random * 1664525 + 1013904223);
    sink = rand_r(&seed);
  }
}
