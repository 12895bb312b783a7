// Usage: awkward NAME, where NAME is one of the behaviours in main().

#include <dlfcn.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <latch>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "spin.h"

// The tests look these up by their plain names.
extern "C" {

DEFINE_SPINNER(spin)
NOINLINE void never() { sink = 13; }
NOINLINE void always() { sink = 14; }

// The kernel keeps -ENOSYS in the saved rax while it handles the call.
NOINLINE void system_calls() {
  FOR_MILLISECONDS(300) {
    long result = SYS_getppid;
    asm volatile("syscall" : "+a"(result) : : "rcx", "r11", "memory");
    result == -ENOSYS ? never() : always();
  }
}

// Depending on its version, the kernel maps its clock data or a perf buffer as it maps devices.
NOINLINE void device_memory() {
  perf_event_attr event{.type = PERF_TYPE_SOFTWARE, .size = sizeof event, .exclude_kernel = 1};
  const long perf = syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
  if (mmap(nullptr, 8192, PROT_READ, MAP_SHARED, static_cast<int>(perf), 0) == MAP_FAILED)
    std::abort();
  std::ifstream maps("/proc/self/smaps");
  const volatile unsigned* device = nullptr;
  bool is_candidate = false;
  for (std::string line; std::getline(maps, line);) {
    if (line.starts_with("VmFlags:")) {
      if (is_candidate && line.find(" pf ") != std::string::npos) break;
      is_candidate = false;
    } else if (line.ends_with("[vvar]") || line.ends_with("[perf_event]")) {
      device = reinterpret_cast<unsigned*>(std::stoul(line, nullptr, 16));
      is_candidate = true;
    }
  }
  FOR_MILLISECONDS(300) sink = *device;
}

NOINLINE void first_half() {
  for (int turn = 0; turn < 2000; ++turn) sink = 1;
}
NOINLINE void second_half() {
  for (int turn = 0; turn < 2000; ++turn) sink = 2;
}

NOINLINE void in_step_with_the_clock() {
  for (timespec now{}; now.tv_nsec < 900'000'000;) {
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    now.tv_nsec % 1'000'000 < 500'000 ? first_half() : second_half();
  }
}

NOINLINE void recurse(int depth) {
  depth == 0 ? spin(300) : recurse(depth - 1);
  sink = depth;
}

NOINLINE void read_clock_in_handler(int) {
  timespec now{};
  FOR_MILLISECONDS(300) clock_gettime(CLOCK_MONOTONIC, &now);
}

NOINLINE void in_signal_handler() {
  std::signal(SIGUSR1, read_clock_in_handler);
  std::raise(SIGUSR1);
}

std::jmp_buf landing;

NOINLINE void jump_out() { std::longjmp(landing, 1); }
NOINLINE void throw_out() { throw 1; }
NOINLINE void before_leaving() { sink = 5; }
NOINLINE void after_landing() { sink = 6; }

NOINLINE void leave(void (*how)()) {
  before_leaving();
  how();
  never();
}

NOINLINE void jump_once() { setjmp(landing) == 0 ? leave(jump_out) : after_landing(); }

NOINLINE void long_jumps() { FOR_MILLISECONDS(400) jump_once(); }

NOINLINE void exceptions() {
  spin(20);  // The unwinder takes nearly all the time, and a profile needs a sample in the program.
  FOR_MILLISECONDS(600) {
    try {
      leave(throw_out);
    } catch (int) {
      after_landing();
    }
  }
}

NOINLINE void generated_code() {
  // dec rdi; jnz back; ret
  const unsigned char code[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
  void* page = mmap(nullptr, 4096, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::memcpy(page, code, sizeof code);
  while (thread_milliseconds() < 200) reinterpret_cast<void (*)(long)>(page)(1 << 20);
  spin(100);
}

NOINLINE void many_threads() {
  constexpr int kThreads = 1000;
  std::latch all_exist(kThreads);
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      all_exist.arrive_and_wait();
      spin(3);
    });
  }
}

NOINLINE void libraries_at_one_address() {
  std::vector<void*> addresses;
  for (const std::string name : {"first", "other"}) {
    void* library = dlopen(("./" + name + ".so").c_str(), RTLD_NOW);
    addresses.push_back(dlsym(library, name.c_str()));
    reinterpret_cast<void (*)(long)>(addresses.back())(name == "first" ? 100 : 300);
    dlclose(library);
  }
  if (addresses[0] != addresses[1]) std::abort();
}
}

int main(int, char** argv) {
  const std::map<std::string, void (*)()> behaviours{
      {"system_calls", system_calls},
      {"device_memory", device_memory},
      {"in_step_with_the_clock", in_step_with_the_clock},
      {"300_frames", [] { recurse(300); }},
      {"10000_frames", [] { recurse(10'000); }},
      {"in_signal_handler", in_signal_handler},
      {"long_jumps", long_jumps},
      {"exceptions", exceptions},
      {"generated_code", generated_code},
      {"many_threads", many_threads},
      {"libraries_at_one_address", libraries_at_one_address}};
  behaviours.at(argv[1])();
}
