// Stands in for an allocator that takes hints: prints "SIZE HINT" for each call.

#include <cstdint>
#include <cstdio>
#include <new>

enum class __hot_cold_t : uint8_t {};  // NOLINT: the name is TCMalloc's.

void* operator new[](size_t size, __hot_cold_t hint) {
  std::printf("%zu %d\n", size, static_cast<int>(hint));
  return operator new[](size);
}
