// Usage: remapped_text MODE EXTENT. MODE is for remap_range(), and EXTENT is one of
//   segment   the whole code segment
//   part      only the page, or huge page, of the callees
//   fork      the segment, and then the work is done by short-lived children
//   signal    as part, and then it prints its pid and waits for SIGUSR1
//   patch     as part, and `rare` is modified at once
//   later     as part, and `rare` is modified after a third of the time
// With -DLIBRARY, main() is left to a caller of run_remapped().

#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "../targets/spin.h"
#include "remap.h"

#ifndef CALLEE_ALIGNMENT
#define CALLEE_ALIGNMENT PAGE_BYTES
#endif
#define MARKER 0x12345678
// Unlike static functions, these are emitted in the order of their definitions.
#define HIDDEN __attribute__((visibility("hidden")))

HIDDEN NOINLINE __attribute__((aligned(CALLEE_ALIGNMENT))) void often(void) { sink = 1; }
HIDDEN NOINLINE __attribute__((aligned(512))) void rare(void) { sink = MARKER; }
HIDDEN NOINLINE __attribute__((aligned(512))) void after_patch(void) { sink = 2; }
HIDDEN NOINLINE __attribute__((aligned(CALLEE_ALIGNMENT))) void choose(unsigned turn) {
  turn % 4 == 0 ? rare() : often();
  sink = 3;
}

static NOINLINE void work(long milliseconds) { FOR_MILLISECONDS(milliseconds) choose(turn); }

static NOINLINE void work_after_patch(long milliseconds) {
  FOR_MILLISECONDS(milliseconds) {
    after_patch();
    rare();
  }
}

// The page is no longer writable afterwards.
static void patch_rare(void) {
  char* page = align_down(often, CALLEE_ALIGNMENT);
  const unsigned marker = MARKER;
  char* operand = memmem(rare, 64, &marker, sizeof marker);
  if (!operand || mprotect(page, CALLEE_ALIGNMENT, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
    abort();
  ++*operand;
  mprotect(page, CALLEE_ALIGNMENT, PROT_READ | PROT_EXEC);
}

static void wait_for_signal(void) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  sigprocmask(SIG_BLOCK, &signals, 0);
  dprintf(STDOUT_FILENO, "%d\n", getpid());
  sigwaitinfo(&signals, 0);
}

int run_remapped(const char* mode, const char* extent) {
  if (align_down(rare, CALLEE_ALIGNMENT) != (char*)often) abort();
  const struct AddressRange part = {(char*)often, (char*)often + CALLEE_ALIGNMENT};
  const int is_fork = strcmp(extent, "fork") == 0, is_later = strcmp(extent, "later") == 0;
  remap_range(is_fork || strcmp(extent, "segment") == 0 ? find_segment(often) : part, mode);
  if (strcmp(extent, "signal") == 0) wait_for_signal();
  if (is_fork) {
    for (int count = 0; count < 40; count++) {
      if (fork() == 0) {
        work(10);
        _exit(0);
      }
      wait(0);
    }
  } else if (is_later || strcmp(extent, "patch") == 0) {
    if (is_later) work(200 * TIME_SCALE);
    patch_rare();
    work_after_patch(400 * TIME_SCALE);
  } else {
    work(400);
  }
  return 0;
}

#ifndef LIBRARY
int main(int argc, char** argv) { return argc == 3 ? run_remapped(argv[1], argv[2]) : 2; }
#endif
