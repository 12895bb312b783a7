#include "daemon/capture/file_paths.h"

#include <fmt/core.h>
#include <sys/sysmacros.h>

#include "base/text.h"

namespace forerun {
namespace {

constexpr int kMinorDeviceBits = 20;

// Consumes one path from `components`. Returns an empty string if it is truncated.
std::string take_path(std::string_view& components) {
  std::string path;
  while (!components.empty()) {
    const std::string_view name = take_until(components, {"\0", 1});
    if (name.empty()) return path;
    path.insert(0, fmt::format("/{}", name));
  }
  return "";
}

// Decodes a path's octal escapes, and drops the slash of a root directory.
std::string decode_mount_path(std::string_view field) {
  std::string path(take_until(field, "\\"));
  while (field.size() >= 3) {
    path += static_cast<char>(parse_number(field.substr(0, 3), 8).value_or('?'));
    field.remove_prefix(3);
    path += take_until(field, "\\");
  }
  return path == "/" ? "" : path;
}

}  // namespace

FilePaths decode_paths(const file_paths& encoded) {
  std::string_view components(encoded.components,
                              std::min<size_t>(encoded.size, sizeof encoded.components));
  FilePaths paths{.device = decode_device(encoded.device)};
  paths.in_namespace = take_path(components);
  paths.in_file_system = take_path(components);
  for (const uint32_t pid : {encoded.parent_pid, encoded.namespace_init_pid}) {
    if (pid != 0) paths.related_pids.push_back(pid);
  }
  return paths;
}

dev_t decode_device(uint32_t kernel_device) {
  return makedev(kernel_device >> kMinorDeviceBits, kernel_device % (1U << kMinorDeviceBits));
}

std::vector<std::string> list_mounted_paths(std::istream& mount_info, const FilePaths& paths) {
  const std::string device = fmt::format("{}:{}", major(paths.device), minor(paths.device));
  std::vector<std::string> mounted_paths;
  for (std::string line; !paths.in_file_system.empty() && std::getline(mount_info, line);) {
    std::string_view fields = line;
    take_word(fields);  // The mount's id.
    take_word(fields);  // Its parent's.
    if (take_word(fields) != device) continue;
    std::string_view suffix = paths.in_file_system;
    if (take_prefix(suffix, decode_mount_path(take_word(fields))) &&
        (suffix.empty() || suffix.starts_with('/')))
      mounted_paths.push_back(decode_mount_path(take_word(fields)).append(suffix));
  }
  return mounted_paths;
}

}  // namespace forerun
