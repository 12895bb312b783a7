#pragma once

#include <fmt/core.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace forerun::testing {

struct CommandResult {
  int status = 0;      // As the shell reports it: 128 + N for signal N.
  std::string output;  // Standard output and standard error together.
};

// A folder that lives as long as this object, and a shell that runs in it. The shell has the
// forerun under test on its PATH, and $PROGRAMS names the sources in tests/programs.
class Workspace {
 public:
  Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  std::filesystem::path path(std::string_view name = "") const { return folder_ / name; }
  std::string read(std::string_view name) const;
  void write(std::string_view name, std::string_view content) const;

  template <typename... Args>
  CommandResult run(fmt::format_string<Args...> command, Args&&... args) const {
    return execute(fmt::format(command, std::forward<Args>(args)...));
  }

  // Returns the output. Throws, which fails the test, unless the command succeeds.
  template <typename... Args>
  std::string check(fmt::format_string<Args...> command, Args&&... args) const {
    return execute_checked(fmt::format(command, std::forward<Args>(args)...));
  }

 private:
  CommandResult execute(const std::string& command) const;
  std::string execute_checked(const std::string& command) const;

  std::filesystem::path folder_;
};

}  // namespace forerun::testing
