#include "tests/oracle/tracee.h"

#include <cpuid.h>
#include <elf.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "base/error.h"

namespace forerun::testing {
namespace {

using Field = decltype(&user_regs_struct::rax);
constexpr Field kFields[] = {
    &user_regs_struct::rax, &user_regs_struct::rcx, &user_regs_struct::rdx, &user_regs_struct::rbx,
    &user_regs_struct::rsp, &user_regs_struct::rbp, &user_regs_struct::rsi, &user_regs_struct::rdi,
    &user_regs_struct::r8,  &user_regs_struct::r9,  &user_regs_struct::r10, &user_regs_struct::r11,
    &user_regs_struct::r12, &user_regs_struct::r13, &user_regs_struct::r14, &user_regs_struct::r15};
constexpr size_t kMxcsrOffset = 24;

// An XSAVE image.
class ExtendedState {
 public:
  explicit ExtendedState(pid_t pid) : pid_(pid) {
    ptrace(PTRACE_GETREGSET, pid_, NT_X86_XSTATE, &span_);
  }

  void write_back() {
    for (const int component : {1, 2, 5, 6, 7}) {
      if (offset_of(component) != 0) bytes_[512] |= 1 << component;
    }
    if (ptrace(PTRACE_SETREGSET, pid_, NT_X86_XSTATE, &span_) != 0)
      fail_errno("cannot set vector registers");
  }

  // Calls `visit(place in the image, place in the state, size)` for each part that this CPU has.
  void for_each_part(VectorState& state, const auto& visit) {
    const auto part = [&](int component, size_t index, uint64_t* lanes, size_t size) {
      if (offset_of(component) != 0)
        visit(bytes_ + offset_of(component) + index * size, lanes, size);
    };
    for (size_t index = 0; index < 16; ++index) {
      part(1, index, state.vectors[index].data(), 16);
      part(2, index, &state.vectors[index][2], 16);
      part(6, index, &state.vectors[index][4], 32);
      part(7, index, state.vectors[16 + index].data(), 64);
    }
    visit(bytes_ + kMxcsrOffset, &state.mxcsr, sizeof(uint32_t));
    part(5, 0, state.masks.data(), 64);
  }

 private:
  static unsigned offset_of(int component) {
    static const std::array<unsigned, 8> offsets = [] {
      std::array<unsigned, 8> found{0, 160};
      unsigned size = 0, unused = 0;
      for (const int index : {2, 5, 6, 7})
        __get_cpuid_count(0xd, index, &size, &found[index], &unused, &unused);
      return found;
    }();
    return offsets[component];
  }

  pid_t pid_;
  uint8_t bytes_[16384];
  iovec span_{bytes_, sizeof bytes_};
};

// Handing over between two processes is several times faster on one CPU.
void stay_on_this_cpu() {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(sched_getcpu(), &set);
  sched_setaffinity(0, sizeof set, &set);
}

}  // namespace

Tracee::Tracee(const std::function<void()>& start) {
  stay_on_this_cpu();
  pid_ = fork();
  if (pid_ == 0) {
    if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0) start();
    _exit(127);
  }
  if (wait() == 0) fail("the traced process did not start");
  ptrace(PTRACE_SETOPTIONS, pid_, nullptr, PTRACE_O_EXITKILL);
}

Tracee::~Tracee() {
  if (has_exited_) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

int Tracee::step(bool is_repeated) {
  const uint64_t start = thread_.ip;
  int signal = 0;
  do {
    ptrace(PTRACE_SINGLESTEP, pid_, nullptr, nullptr);
    signal = wait();
  } while (is_repeated && signal == SIGTRAP && thread_.ip == start);
  return signal;
}

void Tracee::run_to_signal() {
  ptrace(PTRACE_CONT, pid_, nullptr, nullptr);
  if (wait() == 0) fail("the traced process exited");
}

int Tracee::wait() {
  int status = 0;
  waitpid(pid_, &status, 0);
  has_exited_ = !WIFSTOPPED(status);
  if (has_exited_) return 0;
  ptrace(PTRACE_GETREGS, pid_, nullptr, &registers_);
  thread_ = {.ip = registers_.rip,
             .rflags = registers_.eflags,
             .fs_base = registers_.fs_base,
             .mxcsr = MXCSR_DEFAULT};
  for (size_t index = 0; index < std::size(kFields); ++index)
    thread_.registers[index] = registers_.*kFields[index];
  return WSTOPSIG(status);
}

void Tracee::set_thread(const thread_state& thread) {
  thread_ = thread;
  for (size_t index = 0; index < std::size(kFields); ++index)
    registers_.*kFields[index] = thread.registers[index];
  registers_.rip = thread.ip;
  registers_.eflags = thread.rflags;
  registers_.fs_base = thread.fs_base;
  registers_.orig_rax = ~0ULL;  // Not in a system call.
  if (ptrace(PTRACE_SETREGS, pid_, nullptr, &registers_) != 0) fail_errno("cannot set registers");
}

VectorState Tracee::vectors() const {
  VectorState state;
  ExtendedState(pid_).for_each_part(
      state, [](const void* image, void* lanes, size_t size) { std::memcpy(lanes, image, size); });
  return state;
}

void Tracee::set_vectors(const VectorState& state) {
  VectorState copy = state;
  ExtendedState extended(pid_);
  extended.for_each_part(
      copy, [](void* image, const void* lanes, size_t size) { std::memcpy(image, lanes, size); });
  extended.write_back();
}

}  // namespace forerun::testing
