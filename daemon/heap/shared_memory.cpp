#include "daemon/heap/shared_memory.h"

#include <fmt/core.h>

#include <fstream>
#include <string>

#include "base/text.h"

namespace forerun {

SharedMemory read_shared_memory(pid_t pid) {
  SharedMemory shared;
  // Read first: a ring is mapped before its buffers are pinned.
  std::ifstream status(fmt::format("/proc/{}/status", pid));
  for (std::string line; std::getline(status, line);) {
    if (std::string_view rest = line; take_prefix(rest, "VmPin:"))
      shared.has_pinned_pages = take_word(rest) != "0";
  }
  std::ifstream maps(fmt::format("/proc/{}/maps", pid));
  for (std::string line; std::getline(maps, line);) {
    std::string_view rest = line;
    const uint64_t start = parse_number(take_until(rest, "-"), 16).value_or(0);
    const uint64_t end = parse_number(take_word(rest), 16).value_or(0);
    if (!take_word(rest).ends_with('s')) continue;
    shared.mappings.push_back({start, end - start});
    shared.has_io_uring |= rest.ends_with("anon_inode:[io_uring]");
  }
  return shared;
}

}  // namespace forerun
