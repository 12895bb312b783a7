// Usage: short_lived threads|processes|daemon [CGROUP DIRECTORY]
//
// Runs `request` in threads or processes that live for a third of a millisecond, and `background`,
// a quarter as long, in one lasting thread. With a directory, it first moves to that cgroup.

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static long get_thread_microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

#define FOR_MICROSECONDS(duration)                                                          \
  for (long end = get_thread_microseconds() + (duration); get_thread_microseconds() < end;) \
    for (unsigned turn = 0; turn < 4000; turn++)

NOINLINE void* request(void* argument) {
  FOR_MICROSECONDS(300) sink = sink + turn;
  return argument;
}

NOINLINE void background(void) { FOR_MICROSECONDS(3000) sink = sink + turn; }

int main(int argc, char** argv) {
  if (argc > 2) {
    FILE* processes = chdir(argv[2]) == 0 ? fopen("cgroup.procs", "w") : NULL;
    if (!processes || fputs("0", processes) < 0 || fclose(processes) != 0) return 1;
  }
  if (strcmp(argv[1], "daemon") == 0 && (fork() != 0 || setsid() < 0 || fork() != 0)) return 3;
  for (int index = 0; index < 3200; index++) {
    if (index % 40 == 0) background();
    if (strcmp(argv[1], "processes") != 0) {
      pthread_t thread;
      pthread_create(&thread, NULL, request, NULL);
      pthread_join(thread, NULL);
    } else if (fork() == 0) {
      request(NULL);
      _exit(0);
    } else {
      wait(NULL);
    }
  }
}
