#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <vector>

namespace forerun {

enum class Severity : uint8_t {
  kFine,
  kNote,     // Worth knowing, and perhaps intended.
  kWarning,  // The result is worse than it could be.
  kFailure,  // It will not work.
};

struct Finding {
  Severity severity = Severity::kFine;
  std::string text;                // With the fix, if there is one.
  std::vector<std::string> table;  // Rows to show below it.
};

struct Findings : std::vector<Finding> {
  template <typename... Args>
  Finding& add(Severity severity, fmt::format_string<Args...> format, Args&&... args) {
    return emplace_back(Finding{severity, fmt::format(format, std::forward<Args>(args)...)});
  }
};

}  // namespace forerun
