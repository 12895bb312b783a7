#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "symbolize/elf_file.h"

namespace forerun {

// Gives the contents of a file's sections, and owns those that it had to decompress.
class SectionReader {
 public:
  explicit SectionReader(const ElfFile& file) : file_(file) {}

  Bytes read(const ElfSection& section);
  // Empty if there is no such section.
  Bytes read(std::string_view name);

 private:
  const ElfFile& file_;
  std::vector<std::unique_ptr<uint8_t[]>> decompressed_;
  uint64_t decompressed_bytes_ = 0;
};

}  // namespace forerun
