#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

namespace forerun {

// A failure that the user can act on. The message names the cause and, where one exists, the fix.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

inline std::string describe_errno(int code) { return std::generic_category().message(code); }

// Like fail(), with errno's description appended.
template <typename... Args>
[[noreturn]] void fail_errno(fmt::format_string<Args...> format, Args&&... args) {
  const int code = errno;
  throw Error(fmt::format(format, std::forward<Args>(args)...) + ": " + describe_errno(code));
}

}  // namespace forerun
