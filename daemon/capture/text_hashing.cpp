#include "daemon/capture/text_hashing.h"

#include <algorithm>
#include <cstring>
#include <vector>

namespace forerun {

text_hashes hash_text_block(const ElfFile& elf, uint32_t block_offset) {
  const uint64_t block_end =
      std::min<uint64_t>(uint64_t{block_offset} + TEXT_BLOCK_BYTES, INT32_MAX);
  uint64_t begin = block_end, end = block_offset;
  for (const CodeSegment& segment : elf.code().segments) {
    const uint64_t segment_end = segment.offset.value + segment.bytes.size();
    if (segment.offset.value >= block_end || segment_end <= block_offset) continue;
    begin = std::min(begin, std::max<uint64_t>(segment.offset.value, block_offset));
    end = std::max(end, std::min(segment_end, block_end));
  }
  if (begin >= end) return {};

  std::vector<u64> words(TEXT_BLOCK_BYTES / sizeof(u64));
  std::memcpy(reinterpret_cast<char*>(words.data()) + (begin - block_offset),
              elf.bytes().data() + begin, end - begin);
  text_hashes hashes{.begin = static_cast<u32>(begin), .end = static_cast<u32>(end)};
  for (size_t index = 0; index < CHUNKS_PER_TEXT_BLOCK; ++index)
    hashes.chunks[index] = hash_text_chunk(&words[index * TEXT_CHUNK_BYTES / sizeof(u64)]);
  return hashes;
}

}  // namespace forerun
