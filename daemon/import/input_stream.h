#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/file.h"

namespace forerun {

// Reads a file or a pipe front to back in bounded memory. "-" is standard input.
class InputStream {
 public:
  explicit InputStream(const std::filesystem::path& path);

  const std::string& name() const { return name_; }
  // How many bytes have been consumed.
  uint64_t position() const { return position_; }

  // The next `count` bytes, or fewer at the end. The view lasts until the next peek() or skip().
  std::string_view peek(size_t count);
  // Returns false if the input ends first.
  bool skip(uint64_t count);
  // Reads from anywhere without moving. Fails for a pipe, and past the end.
  std::optional<std::string> read_at(uint64_t offset, uint64_t size) const;

  // Skips a byte-order mark. Throws if the input is something other than text, giving
  // `advice` unless the kind of file is recognised.
  void expect_text(
      std::string_view advice = "if it is compressed, decompress it into a pipe and pass -");
  // Consumes the input. Throws as soon as it proves longer than `most_bytes`.
  std::string read_rest(uint64_t most_bytes);

 private:
  std::string name_;
  FileDescriptor fd_;
  std::string buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  uint64_t position_ = 0;
  bool has_ended_ = false;
};

}  // namespace forerun
