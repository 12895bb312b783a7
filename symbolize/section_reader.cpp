#include "symbolize/section_reader.h"

#include <zlib.h>
#include <zstd.h>

#include "base/error.h"
#include "base/limits.h"

namespace forerun {
namespace {

constexpr uint32_t kZstdCompression = 2;  // ELFCOMPRESS_ZSTD, which older headers lack.

bool decompress(uint32_t method, Bytes packed, uint8_t* out, uint64_t size) {
  if (method == kZstdCompression) {
    return ZSTD_decompress(out, size, packed.data(), packed.size()) == size;
  }
  uLongf written = size;
  return method == ELFCOMPRESS_ZLIB &&
         uncompress(out, &written, packed.data(), packed.size()) == Z_OK && written == size;
}

}  // namespace

Bytes SectionReader::read(const ElfSection& section) {
  if ((section.header.sh_flags & SHF_COMPRESSED) == 0) return section.bytes;
  ByteReader reader(section.bytes, section.name);
  const auto header = reader.fixed<Elf64_Chdr>();
  if (header.ch_size > largest_expansion_of(section.bytes.size()) ||
      header.ch_size > largest_expansion_of(file_.bytes().size()) - decompressed_bytes_) {
    fail("{} of {} claims an impossible size of {} bytes", section.name, file_.name(),
         header.ch_size);
  }
  decompressed_bytes_ += header.ch_size;
  uint8_t* out =
      decompressed_.emplace_back(std::make_unique_for_overwrite<uint8_t[]>(header.ch_size)).get();
  if (!decompress(header.ch_type, reader.bytes(reader.remaining()), out, header.ch_size)) {
    fail("cannot decompress {} of {}", section.name, file_.name());
  }
  file_.evict(section.bytes);
  return {out, header.ch_size};
}

Bytes SectionReader::read(std::string_view name) {
  const ElfSection* section = file_.find_section(name);
  return section != nullptr ? read(*section) : Bytes{};
}

}  // namespace forerun
