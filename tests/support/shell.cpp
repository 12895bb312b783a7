#include "tests/support/shell.h"

#include <sys/wait.h>

#include <cstdlib>

#include "base/error.h"
#include "base/file.h"

namespace forerun::testing {

Workspace::Workspace() {
  std::string name = std::filesystem::temp_directory_path() / "forerun-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) fail_errno("cannot create {}", name);
  folder_ = name;
}

Workspace::~Workspace() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::string Workspace::read(std::string_view name) const { return read_file(path(name)); }

void Workspace::write(std::string_view name, std::string_view content) const {
  write_file(path(name), content);
}

CommandResult Workspace::execute(const std::string& command) const {
  const char* const chosen = std::getenv("FORERUN");
  const std::string programs =
      chosen != nullptr ? std::filesystem::absolute(chosen).parent_path() : FORERUN_BUILD_DIR;
  const std::string script =
      fmt::format("cd '{}' && export PATH='{}':\"$PATH\" PROGRAMS='{}' && ({}\n) >.output 2>&1",
                  folder_.string(), programs, FORERUN_TEST_PROGRAMS, command);
  const int status = std::system(script.c_str());  // NOLINT(bugprone-command-processor)
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read(".output")};
}

std::string Workspace::execute_checked(const std::string& command) const {
  CommandResult result = execute(command);
  if (result.status != 0) fail("`{}` exited with {}:\n{}", command, result.status, result.output);
  return std::move(result.output);
}

}  // namespace forerun::testing
