#pragma once

#include <signal.h>
#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"

namespace forerun {

// A command that is forked at once but waits before its exec, so that sampling can be set up.
// If start() is never called, it exits without running.
class ChildProcess {
 public:
  // The command gets `signal_mask`, whatever this process blocks.
  ChildProcess(const std::vector<std::string>& command, const sigset_t& signal_mask);

  pid_t pid() const { return pid_; }

  // Throws if the exec fails.
  void start();
  // Does nothing after wait(), when the PID may be another process's.
  void send_signal(int signal) const;
  // The exit status as a shell reports it: 128 + N for signal N. It may be called again.
  int wait();

 private:
  std::string program_;
  pid_t pid_ = -1;
  FileDescriptor channel_;
  std::optional<int> exit_status_;
};

// The file that running `program` would execute, by way of PATH if it has no slash.
std::optional<std::filesystem::path> find_program(const std::string& program);

}  // namespace forerun
