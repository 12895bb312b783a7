// Things that heap probes are known to break. Usage: ordeals NAME... It exits with 0 if all is
// well.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <functional>
#include <map>
#include <new>
#include <string>
#include <thread>
#include <vector>

#include "start.h"

namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

volatile size_t too_much = size_t{1} << 60;
void* volatile object;

void churn(size_t size = 100'000) {
  void* volatile own = operator new(size);
  operator delete(own);
}

bool fails_to_allocate() {
  try {
    object = operator new(too_much);
    return false;
  } catch (const std::bad_alloc&) {
    return operator new(too_much, std::nothrow) == nullptr;
  }
}

bool throw_bad_alloc() {
  for (int round = 0; round < 20; ++round) {
    if (!fails_to_allocate()) return false;
    churn();
    usleep(1000);
  }
  return true;
}

// The new handler switches to another stack from inside operator new.
bool switch_fibers() {
  static ucontext_t main_fiber, other_fiber;
  static std::array<char, 1 << 18> stack;
  getcontext(&other_fiber);
  other_fiber.uc_stack = {stack.data(), 0, stack.size()};
  makecontext(
      &other_fiber,
      [] {
        for (;; swapcontext(&other_fiber, &main_fiber)) churn();
      },
      0);
  std::set_new_handler([] {
    swapcontext(&main_fiber, &other_fiber);
    throw std::bad_alloc();
  });
  return throw_bad_alloc();
}

// The filter kills the process for the system calls that Linux makes on behalf of probes.
bool forbid_probes_calls() {
  constexpr unsigned kUretprobe = 335, kUprobe = 336;
  sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kUretprobe, 2, 0),
                        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kUprobe, 1, 0),
                        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
  const sock_fprog filter{std::size(code), code};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0 && throw_bad_alloc();
}

bool child_succeeds(const std::function<bool()>& work) {
  if (fork() == 0) _exit(work() ? 0 : 1);
  int status = 1;
  return TEMP_FAILURE_RETRY(wait(&status)) > 0 && status == 0;
}

bool fork_among_threads_and_signals() {
  std::signal(SIGALRM, [](int) {});
  const itimerval often{{0, 200}, {0, 200}};
  setitimer(ITIMER_REAL, &often, nullptr);
  std::vector<std::jthread> threads;
  threads.reserve(3);
  while (threads.size() < 3) {
    threads.emplace_back([](const std::stop_token& stop) {
      while (!stop.stop_requested()) churn(5000);
    });
  }
  for (int round = 0; round < 20; ++round) {
    if (!child_succeeds([] { return churn(1 << 20), true; })) return false;
  }
  return true;
}

// A uprobe is a breakpoint in the code, so the same code runs at the same speed.
std::string allocator_code() {
  return std::string(reinterpret_cast<const char*>(&malloc), 64) +
         std::string(reinterpret_cast<const char*>(&free), 64);
}
const std::string kUnprobed = allocator_code();

bool loses_probes() {
  for (const auto end = Clock::now() + 30s; Clock::now() < end; usleep(50'000)) {
    if (std::memcmp(reinterpret_cast<const char*>(&malloc), kUnprobed.data(), 64) == 0 &&
        allocator_code() == kUnprobed)
      return true;
  }
  return false;
}

bool shed_probes_in_child() {
  return allocator_code() != kUnprobed && child_succeeds(loses_probes) &&
         allocator_code() != kUnprobed;
}

bool outlive_profiler() {
  if (allocator_code() == kUnprobed) return false;
  std::fclose(std::fopen("probed", "w"));
  return loses_probes() && throw_bad_alloc();
}

bool allocate_five_megabytes() {
  for (int count = 1; count <= 5000; ++count) {
    churn(count % 2 == 0 ? 100 : 1900);
    if (count % 20 == 0) usleep(1000);
  }
  return true;
}

bool allocate_flat_out() {
  object = operator new(size_t{1} << 30);
  for (const auto end = Clock::now() + 2s; Clock::now() < end;) churn(1000);
  return true;
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const std::map<std::string, bool (*)()> ordeals = {
      {"bad_alloc", throw_bad_alloc},      {"fibers", switch_fibers},
      {"seccomp", forbid_probes_calls},    {"fork", fork_among_threads_and_signals},
      {"child", shed_probes_in_child},     {"outlive", outlive_profiler},
      {"volume", allocate_five_megabytes}, {"flat_out", allocate_flat_out}};
  wait_for_start();
  for (char** name = arguments + 1; *name != nullptr; ++name) {
    if (!ordeals.at(*name)()) return 1;
  }
}
