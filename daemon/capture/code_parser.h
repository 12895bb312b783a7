#pragma once

#include <list>
#include <string>

#include "daemon/capture/code_protocol.h"
#include "symbolize/elf_file.h"
#include "unwind/binary_code.h"

namespace forerun {

// The sandbox's side of a CodeReader. It keeps the files that were asked about last mapped and
// indexed, in about half of `memory_bytes`.
class CodeParser {
 public:
  explicit CodeParser(uint64_t memory_bytes) : cache_bytes_(memory_bytes / 2) {}

  std::string answer(Bytes request, const FileDescriptor& file);

 private:
  struct Parsed {
    Parsed(uint32_t file_id, const FileDescriptor& file);

    uint32_t id;
    ElfFile elf;
    BinaryCode code;
    uint64_t heap_bytes = 0;
    bool has_resident_pages = false;
  };

  const Parsed& parsed(uint32_t id, const FileDescriptor& file);
  void add(uint32_t id, const FileDescriptor& file);
  static void release_pages(Parsed& known);

  uint64_t cache_bytes_;
  std::list<Parsed> files_;  // The latest first.
  uint64_t request_count_ = 0;
};

}  // namespace forerun
