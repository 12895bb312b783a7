#include "daemon/capture/child_process.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>

#include "base/error.h"

namespace forerun {

ChildProcess::ChildProcess(const std::vector<std::string>& command, const sigset_t& signal_mask)
    : program_(command.front()) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& argument : command)
    arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);

  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    fail_errno("cannot start {}", program_);
  channel_ = FileDescriptor(ends[0]);
  const FileDescriptor childs_end(ends[1]);
  pid_ = fork();
  if (pid_ < 0) fail_errno("cannot start {}", program_);
  if (pid_ > 0) return;

  channel_ = {};
  sigprocmask(SIG_SETMASK, &signal_mask, nullptr);
  if (char go = 0; read(childs_end.get(), &go, 1) == 1) {
    execvp(arguments.front(), arguments.data());
    const int error = errno;
    send(childs_end.get(), &error, sizeof error, MSG_NOSIGNAL);
  }
  _exit(127);
}

// A successful exec closes the child's end without a word.
void ChildProcess::start() {
  send(channel_.get(), "", 1, MSG_NOSIGNAL);
  if (int error = 0; TEMP_FAILURE_RETRY(read(channel_.get(), &error, sizeof error)) > 0) {
    fail("cannot run {}: {}", program_, describe_errno(error));
  }
}

void ChildProcess::send_signal(int signal) const {
  if (!exit_status_) kill(pid_, signal);
}

int ChildProcess::wait() {
  if (exit_status_) return *exit_status_;
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0)) < 0) fail_errno("cannot wait for {}", program_);
  return exit_status_.emplace(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

std::optional<std::filesystem::path> find_program(const std::string& program) {
  if (program.contains('/')) return program;
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::filesystem::path candidate = std::filesystem::path(folder) / program;
    if (access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  return std::nullopt;
}

}  // namespace forerun
