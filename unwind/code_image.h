#pragma once

#include <optional>
#include <vector>

#include "base/address.h"
#include "base/bytes.h"

namespace forerun {

struct CodeSegment {
  ElfAddress address;
  FileOffset offset;
  Bytes bytes;

  AddressSpan span() const { return {address, address + bytes.size()}; }
  FileOffset offset_of(ElfAddress inside) const { return offset + (inside - address); }
};

// A binary's executable segments. It borrows their bytes.
struct CodeImage {
  std::vector<CodeSegment> segments;
  std::optional<ElfAddress> entry;  // Where a process starts, if it starts here.

  const CodeSegment* segment_at(ElfAddress address) const {
    for (const CodeSegment& segment : segments) {
      if (segment.span().contains(address)) return &segment;
    }
    return nullptr;
  }

  std::optional<ElfAddress> address_of(FileOffset offset) const {
    for (const CodeSegment& segment : segments) {
      if (offset - segment.offset < segment.bytes.size()) {
        return segment.address + (offset - segment.offset);
      }
    }
    return std::nullopt;
  }

  // From `address` to the end of its segment; empty outside all segments.
  Bytes bytes_from(ElfAddress address) const {
    const CodeSegment* segment = segment_at(address);
    return segment != nullptr ? segment->bytes.subspan(address - segment->address) : Bytes{};
  }
};

}  // namespace forerun
