// Any user can hand forerun an ELF file by running it. Such files are parsed only in a sandbox.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <exception>
#include <functional>
#include <string>
#include <string_view>

#include "base/file.h"
#include "daemon/sandbox/confinement.h"

namespace forerun {

// Not an Error, so that handlers of a single file's failure do not catch it.
class Cancelled : public std::exception {};

// A forked child without privileges or descriptors, which answers requests one at a time. If it
// crashes or exceeds a limit, the request fails and this process is unharmed. Its answers deserve
// no more trust than its input. Make one only while this process has a single thread.
class Sandbox {
 public:
  using Handler = std::function<std::string(Bytes request, const FileDescriptor& file)>;

  // Both functions run in the child: `prepare` once, while it still has its privileges.
  Sandbox(const SandboxLimits& limits, const Handler& handle,
          const std::function<void()>& prepare = {});
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  // Returns false if the child has ended. `file` need not be open.
  bool send(std::string_view request, const FileDescriptor& file);
  // Waits for the answer. Throws an Error with the handler's own message, or with what ended the
  // child. Once `cancel_fd` is readable, it kills the child and throws Cancelled.
  std::string receive(int cancel_fd = -1);
  // Whether receive() would return or throw without waiting for the handler.
  bool is_done() const;
  // Becomes readable then, unless the cause is the time limit.
  int fd() const { return channel_.get(); }

  bool is_alive() const { return pid_ > 0; }
  pid_t pid() const { return pid_; }
  // All that the child has used, also after its end.
  std::chrono::nanoseconds cpu_time() const;

 private:
  void wait_for_message(int cancel_fd);
  int stop();

  SandboxLimits limits_;
  pid_t pid_ = -1;
  FileDescriptor channel_;
  std::chrono::steady_clock::time_point deadline_;
  std::chrono::nanoseconds final_cpu_time_{};
};

// Returns what `parse` makes of `file` in a sandbox of its own. Throws as Sandbox::receive() does.
std::string run_in_sandbox(const SandboxLimits& limits, const FileDescriptor& file,
                           const std::function<std::string(const FileDescriptor&)>& parse);

}  // namespace forerun
