// Usage: spawner vfork|clone|posix_spawn
// Starts children that share its memory. The kernel takes most of the time.

#ifndef _GNU_SOURCE
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#endif
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static int exit_child(void* unused) { return unused != NULL; }

NOINLINE void start_child(char* method) {
  static char stack[1 << 16];
  if (strcmp(method, "vfork") == 0) {
    if (vfork() == 0) _exit(0);  // NOLINT(bugprone-unsafe-functions)
  } else if (strcmp(method, "clone") == 0) {
    clone(exit_child, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
  } else {
    // exec fails, so that no other program's start-up is sampled.
    char* arguments[] = {method, NULL};
    pid_t child = 0;
    posix_spawn(&child, "/dev/null", NULL, NULL, arguments, environ);
  }
  wait(NULL);
}

int main(int argc, char** argv) {
  while (argc == 2 && thread_milliseconds() < 800) start_child(argv[1]);
}
