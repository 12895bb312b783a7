// Shared by the programs of the flag matrix, which compile as C and as C++.
#pragma once

#define NOINLINE __attribute__((noinline))

extern volatile unsigned long checksum;

// A function that a test finds by name in the IR. Each has its own code, so that none is folded.
#define DEFINE_MARKER(name) \
  NOINLINE void name(unsigned long counter) { checksum = checksum + (counter ^ __LINE__); }

// Cycles through 0 to 7. Periodic branches have exact ratios even in a short recording.
#define GET_PHASE(counter, offset) (((counter) + (offset)) & 7)

// The driver calls this with 1, 2, 3 and so on.
void run_iteration(unsigned long counter);

void call_through_driver(void (*callback)(unsigned long), unsigned long counter);
void branch_in_other_file(unsigned long counter);
