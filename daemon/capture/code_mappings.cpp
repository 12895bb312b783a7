#include "daemon/capture/code_mappings.h"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>

#include "base/text.h"

namespace forerun {

std::vector<CodeMapping> code_mappings_of(pid_t pid) {
  std::error_code gone;
  const std::string executable =
      std::filesystem::read_symlink(fmt::format("/proc/{}/exe", pid), gone);
  std::vector<CodeMapping> mappings;
  std::ifstream maps(fmt::format("/proc/{}/maps", pid));
  for (std::string line; std::getline(maps, line);) {
    std::string_view rest = line;
    CodeMapping mapping{{.pid = static_cast<u32>(pid), .tid = static_cast<u32>(pid)}};
    mapping.file.start = parse_number(take_until(rest, "-"), 16).value_or(0);
    mapping.file.end = parse_number(take_word(rest), 16).value_or(0);
    if (take_word(rest) != "r-xp") continue;
    mapping.offset = parse_number(take_word(rest), 16).value_or(0);
    take_word(rest);  // The device.
    take_word(rest);  // The inode.
    const std::string_view path = trim_front(rest);
    const std::string link =
        fmt::format("/proc/{}/map_files/{:x}-{:x}", pid, mapping.file.start, mapping.file.end);
    // Following the link takes a capability that the name does not.
    struct stat status{};
    if (!path.starts_with('/') ||
        (stat(link.c_str(), &status) != 0 &&
         stat(fmt::format("/proc/{}/root{}", pid, path).c_str(), &status) != 0))
      continue;
    mapping.file.identity = identity_of(status);
    mapping.is_executable = path == executable;
    mappings.push_back(mapping);
  }
  return mappings;
}

file_identity identity_of(const struct stat& status) {
  return {status.st_ino, static_cast<u64>(status.st_size), static_cast<u64>(status.st_ctim.tv_sec),
          static_cast<u32>(status.st_ctim.tv_nsec), static_cast<u32>(status.st_dev)};
}

}  // namespace forerun
