#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/bytes.h"

// A reader for the little of DWARF that profiles need. libdw is not thread-safe, and the version in
// Debian 12 reads neither .dwp packages nor zstd sections.
namespace forerun::dwarf {

inline constexpr unsigned kAddressSize = 8;

inline ByteReader reader_at(Bytes section, uint64_t offset, std::string_view name) {
  ByteReader reader(section, name);
  reader.bytes(offset);
  return reader;
}

// `size` is at most 8.
inline uint64_t read_unsigned(ByteReader& reader, unsigned size) {
  uint64_t value = 0;
  std::memcpy(&value, reader.bytes(size).data(), size);
  return value;
}

// The length that starts a unit, which also tells 32-bit DWARF from 64-bit.
struct UnitLength {
  uint64_t end = 0;
  uint8_t offset_size = 4;
};

inline UnitLength read_unit_length(ByteReader& reader) {
  uint64_t length = reader.fixed<uint32_t>();
  const bool is_wide = length == UINT32_MAX;
  if (is_wide) length = reader.fixed<uint64_t>();
  if (length > reader.remaining()) reader.fail_at("is cut short");
  return {reader.position() + length, static_cast<uint8_t>(is_wide ? 8 : 4)};
}

}  // namespace forerun::dwarf
