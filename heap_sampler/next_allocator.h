// The allocator that the process would use without this library.
#pragma once

#include "heap_sampler/sampling.h"

// These are never null. Until the first call of any, they lead to code that looks all of them up.
extern HIDDEN struct Allocator {
  void* (*malloc)(size_t size);
  void (*free)(void* pointer);
  void* (*calloc)(size_t count, size_t size);
  void* (*realloc)(void* pointer, size_t size);
} next;

// Returns the next definition of `name`, or null.
HIDDEN void* find_next(const char* name);

// Defines next_ID(), which returns the next definition of `name`, or else `fallback`. Looking up
// takes the dynamic linker's lock, so it is done at start-up, or at a call that comes even earlier.
#define DEFINE_NEXT(id, name, fallback)                                     \
  static _Atomic(void*) found_##id;                                         \
  __attribute__((constructor, noinline)) static void find_##id(void) {      \
    void* found = find_next(name);                                          \
    found_##id = found ? found : (void*)(fallback);                         \
  }                                                                         \
  static inline __typeof__(id)* next_##id(void) {                           \
    if (RARELY(!atomic_load_explicit(&found_##id, memory_order_relaxed))) { \
      find_##id();                                                          \
    }                                                                       \
    return atomic_load_explicit(&found_##id, memory_order_relaxed);         \
  }
