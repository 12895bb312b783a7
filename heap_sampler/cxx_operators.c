// Every operator new and delete, since some allocators' own never call malloc or free.

#include <dlfcn.h>
#include <stdlib.h>

#include "heap_sampler/next_allocator.h"

// A C program has no next operators, yet the C++ plug-ins that it loads bind to these. They then
// get malloc's memory, as from a C++ runtime. Only failing needs a real one, to call the new
// handler and to throw.
static void* allocate_without_runtime(const char* name, size_t size, size_t alignment,
                                      bool may_throw) {
  void* pointer = nullptr;
  if (alignment <= _Alignof(max_align_t)) {
    pointer = malloc(size ? size : 1);
  } else if (posix_memalign(&pointer, alignment, size ? size : 1) != 0) {
    pointer = nullptr;
  }
  if (pointer || !may_throw) return pointer;
  static const char* const runtimes[] = {"libstdc++.so.6", "libc++.so.1"};
  for (size_t index = 0; index < sizeof runtimes / sizeof *runtimes; index++) {
    void* runtime = dlopen(runtimes[index], RTLD_LAZY | RTLD_NOLOAD);
    void* (*real)(size_t, size_t) = runtime ? dlsym(runtime, name) : nullptr;
    if (real) return real(size, alignment);
  }
  abort();
}

#define WRAP_NEW(id, name, alignment, may_throw, parameters, arguments)     \
  EXPORTED void* id parameters __asm__(name);                               \
  static void* plain_##id parameters {                                      \
    return allocate_without_runtime(name, size, alignment, may_throw);      \
  }                                                                         \
  DEFINE_NEXT(id, name, plain_##id)                                         \
  void* id parameters {                                                     \
    __typeof__(id)* allocate = next_##id();                                 \
    const uint64_t before = bytes_until_sample;                             \
    void* pointer = after_allocation(before, allocate arguments, size);     \
    __asm__ volatile(""); /* The frame stays, to show that this was new. */ \
    return pointer;                                                         \
  }

#define UNUSED __attribute__((unused))
#define TAG UNUSED const void* tag
#define WRAP_NEWS(id, prefix)                                                                \
  WRAP_NEW(id, prefix, 1, true, (size_t size), (size))                                       \
  WRAP_NEW(id##_nothrow, prefix "RKSt9nothrow_t", 1, false, (size_t size, TAG), (size, tag)) \
  WRAP_NEW(id##_aligned, prefix "St11align_val_t", align, true, (size_t size, size_t align), \
           (size, align))                                                                    \
  WRAP_NEW(id##_aligned_nothrow, prefix "St11align_val_tRKSt9nothrow_t", align, false,       \
           (size_t size, size_t align, TAG), (size, align, tag))

WRAP_NEWS(new_object, "_Znwm")
WRAP_NEWS(new_array, "_Znam")

// What a program calls once clang has given it hints. After the size come at most three words.
#define WRAP_HINTED(id, name, alignment, may_throw)                                        \
  WRAP_NEW(id, name "12__hot_cold_t", alignment, may_throw,                                \
           (size_t size, UNUSED size_t second, UNUSED size_t third, UNUSED size_t fourth), \
           (size, second, third, fourth))
#define WRAP_HINTED_NEWS(id, prefix)                                \
  WRAP_HINTED(id, prefix, 1, true)                                  \
  WRAP_HINTED(id##_nothrow, prefix "RKSt9nothrow_t", 1, false)      \
  WRAP_HINTED(id##_aligned, prefix "St11align_val_t", second, true) \
  WRAP_HINTED(id##_aligned_nothrow, prefix "St11align_val_tRKSt9nothrow_t", second, false)

WRAP_HINTED_NEWS(hinted_object, "_Znwm")
WRAP_HINTED_NEWS(hinted_array, "_Znam")

// All forms take the pointer and at most two more words, in registers.
#define WRAP_DELETE(id, name)                                                 \
  EXPORTED void id(void* pointer, size_t second, size_t third) __asm__(name); \
  DEFINE_NEXT(id, name, free)                                                 \
  void id(void* pointer, size_t second, size_t third) {                       \
    before_free(pointer);                                                     \
    next_##id()(pointer, second, third);                                      \
  }

#define WRAP_DELETES(id, prefix)                             \
  WRAP_DELETE(id, prefix)                                    \
  WRAP_DELETE(id##_sized, prefix "m")                        \
  WRAP_DELETE(id##_nothrow, prefix "RKSt9nothrow_t")         \
  WRAP_DELETE(id##_aligned, prefix "St11align_val_t")        \
  WRAP_DELETE(id##_sized_aligned, prefix "mSt11align_val_t") \
  WRAP_DELETE(id##_aligned_nothrow, prefix "St11align_val_tRKSt9nothrow_t")

WRAP_DELETES(delete_object, "_ZdlPv")
WRAP_DELETES(delete_array, "_ZdaPv")

// These free what malloc returned, too.
WRAP_DELETE(sized_free, "free_sized")
WRAP_DELETE(aligned_free, "free_aligned_sized")
WRAP_DELETE(jemalloc_free, "dallocx")
WRAP_DELETE(jemalloc_sized_free, "sdallocx")
