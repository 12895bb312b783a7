#include "symbolize/mini_debug_info.h"

#include <lzma.h>
#include <sys/mman.h>
#include <unistd.h>

#include <utility>
#include <vector>

#include "base/error.h"
#include "base/handle.h"
#include "base/limits.h"

namespace forerun {
namespace {

constexpr uint64_t kMaxXzDecoderBytes = 128 << 20;  // `xz -9` needs 65 MiB.
constexpr size_t kXzChunkBytes = 64 << 10;

void decompress_xz(Bytes compressed, const FileDescriptor& output, const std::string& name) {
  lzma_stream stream{};
  const Handle<lzma_stream, lzma_end> decoder(&stream);
  lzma_ret status = lzma_stream_decoder(&stream, kMaxXzDecoderBytes, 0);
  stream.next_in = compressed.data();
  stream.avail_in = compressed.size();
  const uint64_t max_size = largest_expansion_of(compressed.size());
  for (std::vector<uint8_t> chunk(kXzChunkBytes); status == LZMA_OK;) {
    stream.next_out = chunk.data();
    stream.avail_out = chunk.size();
    status = lzma_code(&stream, LZMA_FINISH);
    if (stream.total_out > max_size) fail("{} expands to more than {} bytes", name, max_size);
    const size_t size = chunk.size() - stream.avail_out;
    if (std::cmp_not_equal(write(output.get(), chunk.data(), size), size))
      fail_errno("cannot store the decompressed {}", name);
  }
  if (status != LZMA_STREAM_END)
    fail("cannot decompress {} (liblzma status {})", name, std::to_underlying(status));
}

}  // namespace

std::optional<ElfFile> open_mini_debug_info(const ElfFile& elf) {
  const ElfSection* section = elf.find_section(".gnu_debugdata");
  if (section == nullptr || section->bytes.empty()) return std::nullopt;
  const std::string name = fmt::format(".gnu_debugdata of {}", elf.name());
  const FileDescriptor file(memfd_create("gnu_debugdata", MFD_CLOEXEC));
  if (!file) fail_errno("cannot create a memfd for {}", name);
  decompress_xz(section->bytes, file, name);
  return ElfFile(file, name);
}

}  // namespace forerun
