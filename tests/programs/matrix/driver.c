// Some rows of the matrix compile this file without debug info or probes.

#include <time.h>

#include "workload.h"

volatile unsigned long checksum;

NOINLINE void call_through_driver(void (*callback)(unsigned long), unsigned long counter) {
  callback(counter);
  checksum = checksum + 1;
}

int main(void) {
  unsigned long counter = 0;
  while (clock() < CLOCKS_PER_SEC) {
    for (int iteration = 0; iteration < 100000; iteration++) run_iteration(++counter);
  }
  return 0;
}
