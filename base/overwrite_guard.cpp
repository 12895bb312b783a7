#include "base/overwrite_guard.h"

#include <elf.h>
#include <sys/stat.h>

#include <map>
#include <mutex>
#include <optional>
#include <variant>

#include "base/error.h"
#include "base/input_files.h"

namespace forerun {
namespace {

namespace fs = std::filesystem;

using InodeKey = std::pair<dev_t, ino_t>;

struct FileRegistry {
  std::mutex mutex;
  std::map<InodeKey, fs::path> inputs;
  // An output that does not exist yet is identified by its canonical path.
  std::map<std::variant<InodeKey, fs::path>, fs::path> outputs;
};

std::optional<FileRegistry>& get_registry() {
  static std::optional<FileRegistry> registry;
  return registry;
}

// Files in /proc have size 0, so a forked child that reads them never takes the mutex.
std::optional<InodeKey> to_inode_key(int stat_result, const struct stat& status) {
  if (stat_result != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) return std::nullopt;
  return InodeKey(status.st_dev, status.st_ino);
}

std::optional<InodeKey> get_inode_key(int fd) {
  struct stat status{};
  return to_inode_key(fstat(fd, &status), status);
}

std::optional<InodeKey> get_inode_key(const fs::path& path) {
  struct stat status{};
  return to_inode_key(stat(path.c_str(), &status), status);
}

void add_input(std::optional<InodeKey> key, const fs::path& name) {
  if (!get_registry() || !key) return;
  const std::scoped_lock lock(get_registry()->mutex);
  get_registry()->inputs.try_emplace(*key, name);
}

std::optional<fs::path> find_input(std::optional<InodeKey> key) {
  if (!get_registry() || !key) return std::nullopt;
  const std::scoped_lock lock(get_registry()->mutex);
  const auto input = get_registry()->inputs.find(*key);
  return input != get_registry()->inputs.end() ? std::optional(input->second) : std::nullopt;
}

void reject_input(std::optional<InodeKey> key, const fs::path& output) {
  if (const std::optional<fs::path> input = find_input(key)) {
    fail("cannot write {}: it would overwrite the input {}. Choose another output path.",
         output.string(), input->string());
  }
}

}  // namespace

OverwriteGuard::OverwriteGuard() { get_registry().emplace(); }
OverwriteGuard::~OverwriteGuard() { get_registry().reset(); }

void register_input(int fd, const fs::path& name) { add_input(get_inode_key(fd), name); }
void register_input(const fs::path& path) { add_input(get_inode_key(path), path); }

bool is_registered_input(const fs::path& path) {
  return find_input(get_inode_key(path)).has_value();
}

void unregister_input(const fs::path& path) {
  const std::optional<InodeKey> key = get_inode_key(path);
  if (!get_registry() || !key) return;
  const std::scoped_lock lock(get_registry()->mutex);
  get_registry()->inputs.erase(*key);
}

void register_output(const fs::path& path) {
  if (!get_registry()) return;
  const std::scoped_lock lock(get_registry()->mutex);
  const auto add_output = [&](const std::variant<InodeKey, fs::path>& key) {
    const auto [other, is_new] = get_registry()->outputs.try_emplace(key, path);
    if (!is_new) {
      fail("cannot write {}: it would overwrite the output {}. Choose another output path.",
           path.string(), other->second.string());
    }
  };
  add_output(resolve_path(path));
  // Only hard links need the inode. Once a file is replaced, its inode number can be reused.
  std::error_code ignored;
  if (const auto key = get_inode_key(path); key && fs::hard_link_count(path, ignored) > 1)
    add_output(*key);
}

void check_overwrite(const fs::path& path) {
  if (!get_registry()) return;
  reject_input(get_inode_key(path), path);
  if (has_file_prefix(path, ELFMAG)) {
    fail(
        "cannot write {}: it would overwrite an ELF file, such as an input binary or its debug "
        "info. Choose another output path.",
        path.string());
  }
}

void check_overwrite(int fd, const fs::path& name) { reject_input(get_inode_key(fd), name); }

}  // namespace forerun
