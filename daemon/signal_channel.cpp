#include "daemon/signal_channel.h"

#include <unistd.h>

#include "base/error.h"

namespace forerun {

SignalChannel::SignalChannel(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) {
    // Blocking a signal that nohup ignores would make it count again.
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (signal != SIGHUP || action.sa_handler != SIG_IGN) sigaddset(&set, signal);
  }
  fd_ = FileDescriptor(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd_) fail_errno("cannot watch for signals");
  sigprocmask(SIG_BLOCK, &set, &previous_mask_);
}

SignalChannel::~SignalChannel() {
  while (take()) {
  }
  sigprocmask(SIG_SETMASK, &previous_mask_, nullptr);
}

std::optional<signalfd_siginfo> SignalChannel::take() {
  signalfd_siginfo signal{};
  return read(fd_.get(), &signal, sizeof signal) > 0 ? std::optional(signal) : std::nullopt;
}

}  // namespace forerun
