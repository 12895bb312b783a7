#include "heap_sampler/next_allocator.h"

#include <dlfcn.h>
#include <errno.h>

// The first allocation precedes any second thread, since starting one allocates. Old C libraries
// allocate in dlsym(), and cope if that fails.
static bool look_up_allocator(void) {
  static volatile bool is_looking;
  if (is_looking) return false;
  is_looking = true;
  const struct Allocator found = {dlsym(RTLD_NEXT, "malloc"), dlsym(RTLD_NEXT, "free"),
                                  dlsym(RTLD_NEXT, "calloc"), dlsym(RTLD_NEXT, "realloc")};
  next = found;
  return true;
}

static void* first_malloc(size_t size) { return look_up_allocator() ? next.malloc(size) : nullptr; }

static void first_free(void* pointer) {
  if (look_up_allocator()) next.free(pointer);
}

static void* first_calloc(size_t count, size_t size) {
  return look_up_allocator() ? next.calloc(count, size) : nullptr;
}

static void* first_realloc(void* pointer, size_t size) {
  return look_up_allocator() ? next.realloc(pointer, size) : nullptr;
}

struct Allocator next = {first_malloc, first_free, first_calloc, first_realloc};

void* find_next(const char* name) {
  const int saved_errno = errno;
  void* found = dlsym(RTLD_NEXT, name);
  if (!found) dlerror();  // The program must not find an error that it did not cause.
  errno = saved_errno;
  return found;
}
