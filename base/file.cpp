#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>

#include "base/error.h"
#include "base/input_files.h"
#include "base/overwrite_guard.h"

namespace forerun {
namespace {

namespace fs = std::filesystem;
constexpr size_t kChunkBytes = 1 << 16;

}  // namespace

FileDescriptor::~FileDescriptor() {
  if (fd_ >= 0) close(fd_);
}

MemoryMapping::MemoryMapping(int fd, size_t size, int protection, std::string_view what)
    : size_(size) {
  if (size == 0) return;
  data_ = mmap(nullptr, size, protection, MAP_SHARED, fd, 0);
  if (data_ == MAP_FAILED) fail_errno("cannot map {}", what);
}

MemoryMapping::~MemoryMapping() {
  if (data_ != nullptr) munmap(data_, size_);
}

FileDescriptor open_for_reading(const fs::path& path) {
  FileDescriptor fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd && errno == EACCES) fd = open_through_broker(path);
  if (!fd) fail_errno("cannot open {}", path.string());
  return fd;
}

std::string read_file(const fs::path& path) {
  const FileDescriptor fd = open_for_reading(path);
  register_input(fd.get(), path);
  std::string content;
  char chunk[kChunkBytes];
  while (const ssize_t count = TEMP_FAILURE_RETRY(read(fd.get(), chunk, sizeof chunk))) {
    if (count < 0) fail_errno("cannot read {}", path.string());
    content.append(chunk, count);
  }
  return content;
}

OutputFile::OutputFile(const fs::path& path, mode_t mode) : path_(path) {
  std::error_code ignored;  // open() below reports any real problem.
  const fs::file_status status = fs::status(path, ignored);
  if (path == "-" || path == "/dev/stdout") {
    fd_ = FileDescriptor(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  } else if (fs::exists(status) && !fs::is_regular_file(status)) {
    fd_ = FileDescriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  } else {
    check_overwrite(path);
    register_output(path);
    if (fs::exists(status)) path_ = fs::canonical(path);  // Write through a symbolic link.
    open_temporary(mode);
  }
  if (!fd_) fail_errno("cannot write {}", path.string());
}

OutputFile::OutputFile(const fs::path& path, mode_t mode, Disposable)
    : path_(path), is_durable_(false) {
  open_temporary(mode);
  if (!fd_) fail_errno("cannot write {}", path.string());
  fchmod(fd_.get(), mode);
}

void OutputFile::open_temporary(mode_t mode) {
  temporary_ = path_.parent_path() / fmt::format(".forerun-{:08x}.tmp", std::random_device()());
  fd_ = FileDescriptor(open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::write(std::string_view bytes) {
  if (buffer_.size() + bytes.size() > kChunkBytes) flush();
  if (bytes.size() > kChunkBytes) {
    write_through(bytes);
  } else {
    buffer_ += bytes;
  }
}

void OutputFile::commit() {
  flush();
  if (temporary_.empty()) return;
  check_overwrite(path_);  // Inputs may have been registered since construction.
  if ((is_durable_ && fsync(fd_.get()) != 0) || rename(temporary_.c_str(), path_.c_str()) != 0) {
    fail_errno("cannot write {}", path_.string());
  }
  temporary_.clear();
}

void OutputFile::flush() {
  write_through(buffer_);
  buffer_.clear();
}

void OutputFile::write_through(std::string_view bytes) {
  if (temporary_.empty()) check_overwrite(fd_.get(), path_);
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(fd_.get(), bytes.data(), bytes.size()));
    if (count < 0) fail_errno("cannot write {}", path_.string());
    bytes.remove_prefix(count);
  }
}

void write_file(const fs::path& path, std::string_view bytes, mode_t mode) {
  OutputFile file(path, mode);
  file.write(bytes);
  file.commit();
}

}  // namespace forerun
