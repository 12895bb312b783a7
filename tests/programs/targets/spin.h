// Work that lasts a given CPU time, so that a loaded machine gives as many samples as an idle one.
#pragma once

#include <time.h>

#define NOINLINE __attribute__((noinline))

// Lengthens some programs for emulated guests.
#ifndef TIME_SCALE
#define TIME_SCALE 1
#endif

static volatile unsigned sink;

static inline long thread_milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// Repeats the statement that follows, counting in `turn`.
#define FOR_MILLISECONDS(duration)                                                  \
  for (long end = thread_milliseconds() + (duration); thread_milliseconds() < end;) \
    for (unsigned turn = 0; turn < 20000; turn++)

#define DEFINE_SPINNER(name) \
  NOINLINE void name(long milliseconds) { FOR_MILLISECONDS(milliseconds) sink = sink + turn; }
