#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <string>
#include <utility>

namespace forerun {

// Writes to standard error. Unlike fmt::print, it does not throw if nobody is reading: a message
// that cannot be shown must not cost the work that it describes.
template <typename... Args>
void tell(fmt::format_string<Args...> format, Args&&... args) {
  std::fputs(fmt::format(format, std::forward<Args>(args)...).c_str(), stderr);
}

}  // namespace forerun
