#include "daemon/capture/code_file.h"

#include <fcntl.h>
#include <fmt/core.h>

namespace forerun {
namespace {

struct stat status_of(const FileDescriptor& fd) {
  struct stat status{};
  fstat(fd.get(), &status);
  return status;
}

std::string path_of(const FileDescriptor& fd) { return fmt::format("/proc/self/fd/{}", fd.get()); }

}  // namespace

CodeFile::CodeFile(FileDescriptor fd, std::string path, CodeSummary summary)
    : fd_(std::move(fd)),
      status_(status_of(fd_)),
      path_(std::move(path)),
      summary_(std::move(summary)) {}

std::optional<ElfAddress> CodeFile::address_of(FileOffset offset) const {
  for (const SegmentPlace& segment : summary_.segments) {
    if (offset - segment.offset < segment.size) return segment.address + (offset - segment.offset);
  }
  return std::nullopt;
}

void CodeFile::close() {
  was_unlinked_ = status_of(fd_).st_nlink == 0;
  was_at_path_ = is_at_path();
  fd_ = FileDescriptor();
}

bool CodeFile::is_unchanged() const {
  const struct stat now = status_of(fd_);
  return fd_ && now.st_size == status_.st_size && now.st_mtim.tv_sec == status_.st_mtim.tv_sec &&
         now.st_mtim.tv_nsec == status_.st_mtim.tv_nsec;
}

bool CodeFile::is_at_path() const {
  struct stat status{};
  return stat(path_.c_str(), &status) == 0 && is_same_as(status);
}

FileDescriptor CodeFile::open_again() const {
  if (is_unchanged()) return FileDescriptor(fcntl(fd_.get(), F_DUPFD_CLOEXEC, 0));
  const FileDescriptor handle(open(path_.c_str(), O_PATH | O_CLOEXEC));
  return is_same_as(status_of(handle)) ? open_handle(handle) : FileDescriptor();
}

std::filesystem::path CodeFile::reopenable_path() const {
  return is_at_path() ? path_ : path_of(fd_);
}

bool CodeFile::is_same_as(const struct stat& other) const {
  return S_ISREG(other.st_mode) && other.st_dev == status_.st_dev &&
         other.st_ino == status_.st_ino && other.st_size == status_.st_size &&
         other.st_mtim.tv_sec == status_.st_mtim.tv_sec &&
         other.st_mtim.tv_nsec == status_.st_mtim.tv_nsec;
}

FileDescriptor open_handle(const FileDescriptor& handle) {
  return FileDescriptor(open(path_of(handle).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

}  // namespace forerun
