// Usage: secret_memory data|stack|churn. Exits with 77 if the kernel has no memfd_secret.
//   data    branches on a secret
//   stack   runs on a secret stack
//   churn   branches on ordinary memory, while another thread keeps mapping secret memory

#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "../targets/spin.h"

#define SECRET_BYTES (64 << 10)

static int secret_fd;
static volatile unsigned* condition = &sink;

static void* map_secret(void) {
  void* memory = mmap(0, SECRET_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, secret_fd, 0);
  if (memory == MAP_FAILED) abort();
  // Without VM_DONTDUMP, fewer of its flags tell it from ordinary shared memory.
  madvise(memory, SECRET_BYTES, MADV_DODUMP);
  return memory;
}

NOINLINE void on_set(void) { sink = 1; }
NOINLINE void work(void) {
  FOR_MILLISECONDS(300 * TIME_SCALE) {
    if (*condition) on_set();
  }
}

static void* churn_mappings(void* unused) {
  for (; usleep(20) == 0;) munmap(map_secret(), SECRET_BYTES);
  return unused;
}

int main(int argc, char** argv) {
  secret_fd = (int)syscall(SYS_memfd_secret, 0);
  if (secret_fd < 0) return 77;
  if (argc != 2 || ftruncate(secret_fd, SECRET_BYTES) != 0) return 2;
  if (strcmp(argv[1], "stack") == 0) {
    ucontext_t outer, inner;
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = map_secret(), .ss_size = SECRET_BYTES};
    inner.uc_link = &outer;
    makecontext(&inner, work, 0);
    return swapcontext(&outer, &inner);
  }
  pthread_t thread;
  if (strcmp(argv[1], "churn") == 0) pthread_create(&thread, 0, churn_mappings, 0);
  if (strcmp(argv[1], "data") == 0) condition = map_secret();
  *condition = 1;
  work();
}
