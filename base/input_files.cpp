#include "base/input_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace forerun {
namespace {

namespace fs = std::filesystem;

FileBroker& get_file_broker() {
  static FileBroker broker;
  return broker;
}

}  // namespace

FileDescriptor open_regular_file(const fs::path& path) {
  const FileDescriptor handle(open(path.c_str(), O_PATH | O_CLOEXEC));
  struct stat status{};
  if (!handle || fstat(handle.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  // Reopening the handle excludes a concurrent replacement of `path`.
  return FileDescriptor(open(fmt::format("/proc/self/fd/{}", handle.get()).c_str(),
                             O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

bool has_file_prefix(const fs::path& path, std::string_view prefix) {
  // Without open_regular_file(), since `export` and `merge` also run where /proc is not mounted.
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return false;
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  std::string bytes(prefix.size(), '\0');
  return file && pread(file.get(), bytes.data(), bytes.size(), 0) == std::ssize(bytes) &&
         bytes == prefix;
}

void set_file_broker(FileBroker broker) { get_file_broker() = std::move(broker); }

FileDescriptor open_through_broker(const fs::path& path) {
  const int saved_errno = errno;
  FileDescriptor file = get_file_broker() ? get_file_broker()(path) : FileDescriptor();
  errno = saved_errno;
  return file;
}

bool is_input_file(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error) ||
         (error == std::errc::permission_denied && open_through_broker(path));
}

fs::path resolve_path(const fs::path& path) {
  std::error_code error;
  const fs::path absolute_path = fs::absolute(path, error);
  const fs::path canonical_path = fs::weakly_canonical(absolute_path, error);
  return error ? absolute_path : canonical_path;
}

}  // namespace forerun
