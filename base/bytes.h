#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

namespace forerun {

using Bytes = std::span<const uint8_t>;

inline Bytes as_bytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}
inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Reads little-endian and LEB128 values from untrusted bytes. Running out of them throws an Error
// that names `what`, which must outlive the reader.
class ByteReader {
 public:
  ByteReader(Bytes bytes, std::string_view what) : bytes_(bytes), what_(what) {}

  bool at_end() const { return position_ == bytes_.size(); }
  size_t position() const { return position_; }
  size_t remaining() const { return bytes_.size() - position_; }

  Bytes bytes(uint64_t count) {
    if (count > remaining()) fail_at("is cut short");
    position_ += count;
    return bytes_.subspan(position_ - count, count);
  }

  template <typename T>
    requires std::is_trivially_copyable_v<T>
  T fixed() {
    T value;
    std::memcpy(&value, bytes(sizeof value).data(), sizeof value);
    return value;
  }

  uint64_t uleb() {
    const auto first = fixed<uint8_t>();
    return first < 0x80 ? first : long_leb(first, false);
  }
  int64_t sleb() { return static_cast<int64_t>(long_leb(fixed<uint8_t>(), true)); }

  std::string_view sized_string() { return as_text(bytes(uleb())); }
  std::string_view c_string();

  // Throws "<what> <problem> at byte <position>".
  [[noreturn]] void fail_at(std::string_view problem) const;

 private:
  uint64_t long_leb(uint8_t first, bool is_signed);

  Bytes bytes_;
  std::string_view what_;
  size_t position_ = 0;
};

// The inverse of ByteReader.
class ByteWriter {
 public:
  template <typename T>
    requires std::is_trivially_copyable_v<T>
  void fixed(const T& value) {
    data_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void uleb(uint64_t value);
  void sleb(int64_t value);
  void raw(std::string_view bytes) { data_ += bytes; }
  void c_string(std::string_view text) { data_.append(text).push_back('\0'); }
  void sized_string(std::string_view text) {
    uleb(text.size());
    raw(text);
  }

  size_t size() const { return data_.size(); }
  const std::string& data() const& { return data_; }
  std::string data() && { return std::move(data_); }

 private:
  std::string data_;
};

}  // namespace forerun
