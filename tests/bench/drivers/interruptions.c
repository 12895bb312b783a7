// Usage: interruptions SECONDS
// Reads the clock for that long, and prints the seconds that interrupts took from it: the sum of
// the gaps between readings, but for those in which another thread ran.

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

static const double kShortestGap = 1e-6;
static const double kLongestGap = 500e-6;  // The hypervisor ran something else.

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static long context_switches(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_nivcsw;
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  double lost = 0;
  long switches = context_switches();
  for (double last = now(), end = last + strtod(argv[1], NULL); last < end;) {
    const double gap = now() - last;
    last += gap;
    if (gap < kShortestGap) continue;
    const long earlier = switches;
    switches = context_switches();
    if (switches == earlier && gap < kLongestGap) lost += gap;
    last = now();
  }
  printf("%f\n", lost);
  return 0;
}
