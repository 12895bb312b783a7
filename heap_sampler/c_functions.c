// The malloc family. The two busiest end in a jump, so that a call costs few instructions more.

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "heap_sampler/next_allocator.h"

__attribute__((noinline, cold)) static void* sampled_malloc(size_t size) {
  return sample(next.malloc(size), size);
}

EXPORTED void* malloc(size_t size) {
  return is_sample_due(size) ? sampled_malloc(size) : next.malloc(size);
}

__attribute__((noinline, cold)) static void checked_free(void* pointer) {
  forget(pointer);
  next.free(pointer);
}

EXPORTED void free(void* pointer) {
  if (may_be_sampled(pointer)) return checked_free(pointer);
  next.free(pointer);
}

__attribute__((noinline, cold)) static void* sampled_realloc(void* pointer, size_t size) {
  return sample(next.realloc(pointer, size), size);
}

static inline void* counted_realloc(void* pointer, size_t size) {
  return is_sample_due(size) ? sampled_realloc(pointer, size) : next.realloc(pointer, size);
}

// If it fails, the old object merely seems to have a shorter life than it has.
__attribute__((noinline, cold)) static void* checked_realloc(void* pointer, size_t size) {
  forget(pointer);
  return counted_realloc(pointer, size);
}

EXPORTED void* realloc(void* pointer, size_t size) {
  return may_be_sampled(pointer) ? checked_realloc(pointer, size) : counted_realloc(pointer, size);
}

EXPORTED void* reallocarray(void* pointer, size_t count, size_t size) {
  size_t bytes = 0;
  if (!__builtin_mul_overflow(count, size, &bytes)) return realloc(pointer, bytes);
  errno = ENOMEM;
  return nullptr;
}

EXPORTED void* calloc(size_t count, size_t size) {
  const uint64_t before = bytes_until_sample;
  return after_allocation(before, next.calloc(count, size), count * size);
}

DEFINE_NEXT(posix_memalign, "posix_memalign", nullptr)
EXPORTED int posix_memalign(void** result, size_t alignment, size_t size) {
  __typeof__(posix_memalign)* allocate = next_posix_memalign();
  const uint64_t before = bytes_until_sample;
  const int error = allocate(result, alignment, size);
  after_allocation(before, error ? nullptr : *result, size);
  return error;
}

#define WRAP(name, parameters, arguments)                      \
  DEFINE_NEXT(name, #name, nullptr)                            \
  EXPORTED void* name parameters {                             \
    __typeof__(name)* allocate = next_##name();                \
    const uint64_t before = bytes_until_sample;                \
    return after_allocation(before, allocate arguments, size); \
  }

WRAP(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WRAP(memalign, (size_t alignment, size_t size), (alignment, size))
WRAP(valloc, (size_t size), (size))
WRAP(pvalloc, (size_t size), (size))
