// Each function named by_* gets four objects of 100,000 bytes in its own way, and one of each four
// is never freed.

#include <malloc.h>
#include <sys/wait.h>

#include <new>
#include <thread>

#include "start.h"

namespace {

constexpr size_t kSize = 100'000;
constexpr std::align_val_t kAlignment{32};
void* volatile object;

#define FORM(name, allocation, release)      \
  [[gnu::noinline]] void by_##name() {       \
    for (int left = 4; left > 0; --left) {   \
      object = allocation;                   \
      if (left > 1) (release);               \
      usleep(1000); /* Within the budget. */ \
    }                                        \
  }

// Hides from the compiler that realloc could be malloc.
void* first_part() {
  object = malloc(1);
  return object;
}

void* aligned_by_posix() {
  void* result = nullptr;
  return posix_memalign(&result, 32, kSize) == 0 ? result : nullptr;
}

// NOLINTBEGIN(clang-analyzer-*): they leak on purpose.
FORM(malloc, malloc(kSize), free(object))
FORM(calloc, calloc(kSize / 4, 4), free(object))
// NOLINTNEXTLINE(bugprone-suspicious-realloc-usage): the sizes are small.
FORM(realloc, realloc(first_part(), kSize), object = realloc(object, 1))
FORM(reallocarray, reallocarray(first_part(), kSize / 4, 4), free(object))
FORM(memalign, memalign(32, kSize), free(object))
FORM(aligned_alloc, aligned_alloc(32, kSize), free(object))
FORM(posix_memalign, aligned_by_posix(), free(object))
FORM(valloc, valloc(kSize), free(object))
FORM(new, operator new(kSize), operator delete(object))
FORM(new_sized, operator new(kSize), operator delete(object, kSize))
FORM(new_array, operator new[](kSize), operator delete[](object))
FORM(new_nothrow, operator new(kSize, std::nothrow), operator delete(object, std::nothrow))
FORM(new_array_nothrow, operator new[](kSize, std::nothrow), operator delete[](object, kSize))
FORM(new_aligned, operator new(kSize, kAlignment), operator delete(object, kAlignment))
FORM(new_array_aligned, operator new[](kSize, kAlignment, std::nothrow),
                        operator delete[](object, kSize, kAlignment))
FORM(other_thread, malloc(kSize), std::thread([] { free(object); }).join())
// NOLINTEND(clang-analyzer-*)

}  // namespace

int main() {
  wait_for_start();
  for (const auto form :
       {by_malloc, by_calloc, by_realloc, by_reallocarray, by_memalign, by_aligned_alloc,
        by_posix_memalign, by_valloc, by_new, by_new_sized, by_new_array, by_new_nothrow,
        by_new_array_nothrow, by_new_aligned, by_new_array_aligned, by_other_thread})
    form();
  // A child frees only its own copy.
  if (fork() == 0) {
    free(object);
    _exit(0);
  }
  wait(nullptr);
  execl("/bin/true", "true", nullptr);
  return 1;
}
