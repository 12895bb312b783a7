#include "daemon/sandbox/file_broker.h"

#include <elf.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <memory>
#include <mutex>

#include "base/input_files.h"
#include "daemon/sandbox/message.h"

namespace forerun {
namespace {

// Reading a pseudo file can have side effects. Those outside procfs and sysfs have size 0.
bool is_pseudo_file(const FileDescriptor& file) {
  struct stat status{};
  struct statfs file_system{};
  return fstat(file.get(), &status) != 0 || fstatfs(file.get(), &file_system) != 0 ||
         status.st_size == 0 || file_system.f_type == PROC_SUPER_MAGIC ||
         file_system.f_type == SYSFS_MAGIC;
}

// A core dump is ELF too, and holds a process's memory.
bool is_elf_object(const FileDescriptor& file) {
  Elf64_Ehdr header{};
  return !is_pseudo_file(file) && pread(file.get(), &header, sizeof header, 0) == sizeof header &&
         std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
         (header.e_type == ET_REL || header.e_type == ET_EXEC || header.e_type == ET_DYN);
}

}  // namespace

void connect_file_broker(const FileDescriptor& channel) {
  set_file_broker(
      [&channel, mutex = std::make_shared<std::mutex>()](const std::filesystem::path& path) {
        const std::scoped_lock lock(*mutex);
        if (!send_message(channel, MessageKind::kOpenRequest, path.native()))
          return FileDescriptor();
        std::optional<Message> response = receive_message(channel, 0, std::nullopt);
        return response ? std::move(response->file) : FileDescriptor();
      });
}

bool answer_open_request(const FileDescriptor& channel, const std::string& path) {
  FileDescriptor file = open_regular_file(path);
  if (file && !is_elf_object(file)) file = {};
  return send_message(channel, MessageKind::kAnswer, {}, file);
}

}  // namespace forerun
