#include "daemon/capture/mapped_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <fstream>

#include "base/error.h"
#include "base/text.h"
#include "daemon/capture/code_file.h"

namespace forerun {
namespace {

constexpr std::string_view kDeletedSuffix = " (deleted)";

// Every 64-bit process has the same vDSO as this one.
MappedFile open_vdso(size_t size) {
  FileDescriptor copy(memfd_create("vdso", MFD_CLOEXEC));
  if (write(copy.get(), reinterpret_cast<const void*>(getauxval(AT_SYSINFO_EHDR)), size) < 0)
    fail_errno("cannot copy the vDSO");
  return {std::move(copy), "[vdso]"};
}

// Symbolic links and ".." stay inside the process's root. The result is only a handle to the name.
FileDescriptor find_in_root(const std::string& process, std::string_view path) {
  // After a plain chroot, the kernel names the file from outside that root.
  std::error_code gone;
  const std::string outer = std::filesystem::read_symlink(process + "/root", gone);
  take_prefix(path, outer + "/");
  const FileDescriptor root(open((process + "/root").c_str(), O_PATH | O_CLOEXEC));
  const open_how how{.flags = O_PATH | O_CLOEXEC,
                     .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  return FileDescriptor(static_cast<int>(
      syscall(SYS_openat2, root.get(), std::string(path).c_str(), &how, sizeof how)));
}

// Overlay file systems report their own device and inode numbers, but pass these through.
bool is_same_version(const FileDescriptor& fd, const file_identity& identity) {
  struct stat status{};
  return fstat(fd.get(), &status) == 0 && S_ISREG(status.st_mode) &&
         static_cast<u64>(status.st_size) == identity.size &&
         static_cast<u64>(status.st_ctim.tv_sec) == identity.change_seconds &&
         status.st_ctim.tv_nsec == identity.change_nanoseconds;
}

int64_t get_file_system_type(const FileDescriptor& fd) {
  struct statfs status{};
  fstatfs(fd.get(), &status);
  return status.f_type;
}

// A path alone may lead to another container's file of the same size and change time.
bool has_identity(const FileDescriptor& fd, const file_identity& identity) {
  struct stat status{};
  if (!is_same_version(fd, identity) || fstat(fd.get(), &status) != 0) return false;
  const int64_t type = get_file_system_type(fd);
  if (type == OVERLAYFS_SUPER_MAGIC) return true;
  // Each btrfs subvolume reports a device number of its own.
  return status.st_ino == identity.inode &&
         (type == BTRFS_SUPER_MAGIC || status.st_dev == decode_device(identity.device));
}

// Not open unless `path` leads to a regular file with `identity` in the root of `process`.
FileDescriptor open_if_identical(const std::string& process, const std::string& path,
                                 const file_identity& identity) {
  const FileDescriptor found = find_in_root(process, path);
  return has_identity(found, identity) ? open_handle(found) : FileDescriptor();
}

std::optional<MappedFile> open_through(uint32_t task, const file_record& record) {
  const std::string process = fmt::format("/proc/{}", task);
  const std::string link =
      record.start == record.end
          ? process + "/exe"
          : fmt::format("{}/map_files/{:x}-{:x}", process, record.start, record.end);
  std::error_code error;
  std::string path = std::filesystem::read_symlink(link, error);
  if (error == std::errc::permission_denied)
    fail("cannot see the files of process {}: that takes CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH",
         record.pid);
  if (error) return std::nullopt;

  // Following the link takes CAP_CHECKPOINT_RESTORE, which only a deleted file really needs.
  FileDescriptor found(open(link.c_str(), O_PATH | O_CLOEXEC));
  const bool is_by_name = !found && errno == EPERM;
  if (is_by_name) found = find_in_root(process, path);
  if (!is_same_version(found, record.identity)) {
    if (is_by_name && path.ends_with(kDeletedSuffix))
      fail("cannot open {}: that takes CAP_CHECKPOINT_RESTORE", path);
    return std::nullopt;
  }
  if (path.ends_with(kDeletedSuffix)) path.resize(path.size() - kDeletedSuffix.size());
  FileDescriptor fd = open_handle(found);
  if (!fd) fail_errno("cannot open {}", path);
  return MappedFile{std::move(fd), path};
}

}  // namespace

std::optional<MappedFile> open_mapped_file(const file_record& record) {
  if (record.identity.size == 0 && record.identity.inode == 0)
    return open_vdso(record.end - record.start);
  // A process whose first thread has exited shows its mappings only through the others.
  std::optional<MappedFile> file = open_through(record.pid, record);
  return file ? std::move(file) : open_through(record.tid, record);
}

std::optional<MappedFile> open_by_paths(const file_identity& identity, const FilePaths& paths) {
  if (paths.in_namespace.empty()) return std::nullopt;
  std::vector<std::string> processes{"/proc/self"};
  for (const uint32_t pid : paths.related_pids) processes.push_back(fmt::format("/proc/{}", pid));
  for (const std::string& process : processes) {
    if (FileDescriptor fd = open_if_identical(process, paths.in_namespace, identity))
      return MappedFile{std::move(fd), paths.in_namespace};
  }
  // The namespace may be gone too, and its file system still mounted in this one.
  std::ifstream mount_info("/proc/self/mountinfo");
  for (const std::string& path : list_mounted_paths(mount_info, paths)) {
    if (FileDescriptor fd = open_if_identical("/proc/self", path, identity))
      return MappedFile{std::move(fd), paths.in_namespace};
  }
  return std::nullopt;
}

bool is_memory_file(const FileDescriptor& fd) {
  const int64_t type = get_file_system_type(fd);
  struct stat status{};
  return type == HUGETLBFS_MAGIC ||
         (type == TMPFS_MAGIC && fstat(fd.get(), &status) == 0 && status.st_nlink == 0);
}

}  // namespace forerun
