#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "base/bytes.h"

namespace forerun {

class FileDescriptor {
 public:
  FileDescriptor() = default;
  explicit FileDescriptor(int fd) : fd_(fd) {}
  FileDescriptor(FileDescriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  FileDescriptor& operator=(FileDescriptor other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~FileDescriptor();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// A shared mapping of the start of a file.
class MemoryMapping {
 public:
  MemoryMapping() = default;
  MemoryMapping(int fd, size_t size, int protection, std::string_view what);
  MemoryMapping(MemoryMapping&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  MemoryMapping& operator=(MemoryMapping other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~MemoryMapping();

  void* data() const { return data_; }
  Bytes bytes() const { return {static_cast<const uint8_t*>(data_), size_}; }

 private:
  void* data_ = nullptr;
  size_t size_ = 0;
};

FileDescriptor open_for_reading(const std::filesystem::path& path);
std::string read_file(const std::filesystem::path& path);

// A file that appears whole and durable at commit(), or not at all: until then, whatever `path`
// held stays untouched. Devices and pipes (/dev/stdout), and "-", are written directly.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path, mode_t mode = 0666);
  // For a daemon's own files, which it can make again: whatever `path` is, even a link, is replaced
  // by a file of exactly this mode, and commit() does not wait for the disk.
  struct Disposable {};
  OutputFile(const std::filesystem::path& path, mode_t mode, Disposable);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  void commit();

 private:
  void open_temporary(mode_t mode);
  void flush();
  void write_through(std::string_view bytes);

  std::filesystem::path path_;
  std::filesystem::path temporary_;  // Empty when writing directly, and after commit().
  FileDescriptor fd_;
  std::string buffer_;
  bool is_durable_ = true;
};

void write_file(const std::filesystem::path& path, std::string_view bytes, mode_t mode = 0666);

}  // namespace forerun
