#include "base/bytes.h"

#include "base/error.h"

namespace forerun {

std::string_view ByteReader::c_string() {
  const std::string_view rest = as_text(bytes_.subspan(position_));
  const size_t length = rest.find('\0');
  if (length == std::string_view::npos) fail_at("has an unterminated string");
  position_ += length + 1;
  return rest.substr(0, length);
}

void ByteReader::fail_at(std::string_view problem) const {
  fail("{} {} at byte {}", what_, problem, position_);
}

uint64_t ByteReader::long_leb(uint8_t first, bool is_signed) {
  uint64_t value = first & 0x7f;
  unsigned shift = 7;
  uint8_t byte = first;
  for (; byte & 0x80; shift += 7) {
    if (shift >= 64) fail_at("has an overlong number");
    byte = fixed<uint8_t>();
    value |= static_cast<uint64_t>(byte & 0x7f) << shift;
  }
  if (is_signed && shift < 64 && (byte & 0x40)) value |= ~uint64_t{0} << shift;
  return value;
}

void ByteWriter::uleb(uint64_t value) {
  for (; value >= 0x80; value >>= 7) data_ += static_cast<char>(value | 0x80);
  data_ += static_cast<char>(value);
}

void ByteWriter::sleb(int64_t value) {
  for (; value < -0x40 || value >= 0x40; value >>= 7) data_ += static_cast<char>(value | 0x80);
  data_ += static_cast<char>(value & 0x7f);
}

}  // namespace forerun
