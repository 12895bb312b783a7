#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <array>
#include <cstdint>
#include <functional>

#include "bpf/x86/machine.h"

namespace forerun::testing {

struct VectorState {
  std::array<std::array<uint64_t, 8>, 32> vectors{};
  std::array<uint64_t, 8> masks{};
  uint64_t mxcsr = MXCSR_DEFAULT;
};

// A child process under ptrace: the real CPU, against which the interpreter is judged.
class Tracee {
 public:
  // `start` runs in the child, which it must stop by an exec or a signal.
  explicit Tracee(const std::function<void()>& start);
  Tracee(const Tracee&) = delete;
  Tracee& operator=(const Tracee&) = delete;
  ~Tracee();

  pid_t pid() const { return pid_; }

  // Runs one instruction, with all its repeats if `is_repeated`. Returns the signal that stopped
  // it, normally SIGTRAP, or 0 if the process exited.
  int step(bool is_repeated);
  void run_to_signal();

  const thread_state& thread() const { return thread_; }
  void set_thread(const thread_state& thread);
  // Registers that this CPU lacks read as zero.
  VectorState vectors() const;
  void set_vectors(const VectorState& state);

 private:
  int wait();

  pid_t pid_;
  bool has_exited_ = false;
  user_regs_struct registers_{};
  thread_state thread_{};
};

}  // namespace forerun::testing
