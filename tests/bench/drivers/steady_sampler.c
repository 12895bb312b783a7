// Preloaded into a rival, so that the heap sampler runs as in a busy service that started long ago.

#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// The sampler limits its rate by this clock, which must stand still between the rival's turns.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
int clock_gettime(clockid_t clock, struct timespec* now) {
  return (int)syscall(SYS_clock_gettime,
                      clock == CLOCK_MONOTONIC_COARSE ? CLOCK_THREAD_CPUTIME_ID : clock, now);
}

// Uses up the sampler's opening burst before a profiler listens. Nearly each of these is sampled.
__attribute__((constructor)) static void spend_burst(void) {
  for (int count = 0; count < 2100; count++) {
    void* volatile block = malloc(8 << 20);
    free(block);
  }
}
