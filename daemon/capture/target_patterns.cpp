#include "daemon/capture/target_patterns.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/error.h"

namespace forerun {

std::string parse_unit(std::string_view text) {
  if (text.empty() || text.contains('/')) fail("expected a name such as nginx.service");
  const bool has_type =
      std::ranges::any_of(std::initializer_list<std::string_view>{".service", ".scope", ".slice",
                                                                  ".socket", ".mount", "*"},
                          [&](std::string_view type) { return text.ends_with(type); });
  return std::string(text) + (has_type ? "" : ".service");
}

std::string parse_executable(std::string_view text) {
  const bool is_relative = text.contains('/') && !text.starts_with('/') && !text.starts_with('*');
  if (text.empty() || is_relative)
    fail("expected a file's name, or a path that starts with / or *");
  return std::string(text);
}

bool matches_executable(const std::string& pattern, const std::string& path) {
  const size_t start = pattern.contains('/') ? 0 : path.rfind('/') + 1;
  return fnmatch(pattern.c_str(), path.c_str() + start, 0) == 0;
}

}  // namespace forerun
