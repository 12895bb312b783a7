// Its calloc has no ret instruction: like mimalloc's, it ends in a jump to memset.

#include <string.h>
#include <unistd.h>

static char arena[1 << 24];
static size_t used;
void* volatile object;

__attribute__((noinline)) void* malloc(size_t size) {
  used += (size + 15) & -16;
  return arena + sizeof arena - used;
}

__attribute__((noinline)) void* calloc(size_t count, size_t size) {
  return memset(malloc(count * size), 0, count * size);
}

// Without one, a static link would take in glibc's allocator as well.
void* realloc(void* pointer, size_t size) {
  return pointer ? memmove(malloc(size), pointer, size) : malloc(size);
}

__attribute__((noinline)) void free(void* pointer) { object = pointer; }

__attribute__((noinline)) void by_calloc(void) { object = calloc(1000, 100); }

int main(void) {
  for (int left = 4; left > 0; --left, usleep(1000)) by_calloc();
}
