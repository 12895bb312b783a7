#pragma once

#include <signal.h>
#include <sys/signalfd.h>

#include <initializer_list>
#include <optional>

#include "base/file.h"

namespace forerun {

// While it lives, the given signals arrive through a descriptor and do not end the process.
class SignalChannel {
 public:
  explicit SignalChannel(std::initializer_list<int> signals);
  SignalChannel(const SignalChannel&) = delete;
  SignalChannel& operator=(const SignalChannel&) = delete;
  ~SignalChannel();

  int fd() const { return fd_.get(); }
  const sigset_t& previous_mask() const { return previous_mask_; }
  std::optional<signalfd_siginfo> take();

 private:
  sigset_t previous_mask_{};
  FileDescriptor fd_;
};

}  // namespace forerun
