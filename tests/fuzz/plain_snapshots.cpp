// No mutation would survive a snapshot's checksum and compression. The linker routes both through
// here, where the checksum is constant and data is stored as it is. Real zstd data is still read.

#include <zstd.h>

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace {

bool is_zstd(const char* data, size_t size) {
  return std::string_view(data, size).starts_with("\x28\xb5\x2f\xfd");
}

size_t copy(char* out, size_t capacity, const char* data, size_t size) {
  return std::copy_n(data, std::min(size, capacity), out) - out;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names.
extern "C" {

decltype(ZSTD_decompress) __real_ZSTD_decompress;
decltype(ZSTD_getFrameContentSize) __real_ZSTD_getFrameContentSize;

uint64_t __wrap_XXH3_64bits(const void*, size_t) { return 0; }

size_t __wrap_ZSTD_compress(char* out, size_t capacity, const char* data, size_t size, int) {
  return copy(out, capacity, data, size);
}

size_t __wrap_ZSTD_decompress(char* out, size_t capacity, const char* data, size_t size) {
  return is_zstd(data, size) ? __real_ZSTD_decompress(out, capacity, data, size)
                             : copy(out, capacity, data, size);
}

uint64_t __wrap_ZSTD_getFrameContentSize(const char* data, size_t size) {
  return is_zstd(data, size) ? __real_ZSTD_getFrameContentSize(data, size) : size;
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
