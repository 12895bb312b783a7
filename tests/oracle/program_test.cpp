// Single-steps real programs, and checks each predicted branch and each walked stack against what
// the CPU then does.

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <sys/uio.h>

#include <sstream>

#include "daemon/capture/table_loader.h"
#include "tests/oracle/tracee.h"
#include "tests/support/host_machine.h"
#include "tests/support/shell.h"
#include "unwind/x86/thunks.h"

namespace forerun::testing {
namespace {

struct Build {
  const char* name;
  const char* compiler;
  const char* hidden_cpu_features;  // So that the C library picks other string routines.
};

// A program under ptrace, with the product's own tables kept up for it.
class SteppedProgram {
 public:
  explicit SteppedProgram(const Build& build)
      : tracee_([&, program = compile(build)] {
          setenv("GLIBC_TUNABLES",
                 fmt::format("glibc.cpu.hwcaps={}", build.hidden_cpu_features).c_str(), 1);
          execl(program.c_str(), "medley", nullptr);
        }) {
    tracee_.run_to_signal();
    target_.read = [this](void* bytes, size_t size, uint64_t address) {
      const iovec local{bytes, size}, remote{reinterpret_cast<void*>(address), size};
      return process_vm_readv(tracee_.pid(), &local, 1, &remote, 1, 0) > 0;
    };
    read_regions();
  }

  const thread_state& thread() const { return tracee_.thread(); }

  // Asks again, as a later sample would, until the tables hold what it needs.
  RawSample trace(uint32_t branch_limit) {
    for (;;) {
      const trace_end end = host_.start_trace(thread(), branch_limit);
      host_.state().sample.header.trace_end = end == TRACE_RUNNING ? host_.run_to_end() : end;
      const RawSample sample(host_.record());
      if (sample.header.trace_end != TRACE_NOT_LIFTED) return sample;
      loader_.supply_missing(sample);
    }
  }

  RawSample walk_stack() {
    while (host_.walk_stack(thread()) == STACK_NOT_LOADED)
      loader_.supply_missing(RawSample(host_.record()));
    return RawSample(host_.record());
  }

  uint64_t address_of(code_location location) const {
    for (const region& mapped : target_.regions) {
      if (mapped.file == location.file) return mapped.load_bias + location.offset;
    }
    return 0;
  }

  // Returns the instruction that ran, at its address in the process.
  Instruction step() {
    uint8_t bytes[15] = {};
    target_.read(bytes, sizeof bytes, thread().ip);
    const Instruction instruction = decode_instruction(bytes, {thread().ip}).value();
    EXPECT_EQ(tracee_.step(instruction.flow == ControlFlow::kFallThrough), SIGTRAP);
    if (bytes[0] == 0x0f && bytes[1] == 0x05) read_regions();
    return instruction;
  }

  // Whether the instruction that just ran was a thunk's own call, which makes no frame.
  bool is_call_within_thunk(const Instruction& ran) const {
    uint8_t bytes[16] = {};
    target_.read(bytes, sizeof bytes, thread().ip);
    const auto branch = find_thunk_branch({{thread().ip}, {}, bytes}, ran);
    return branch && branch->flow != ControlFlow::kCall;
  }

 private:
  std::string compile(const Build& build) {
    workspace_.check("{} -std=c++20 $PROGRAMS/medley.cpp -o medley", build.compiler);
    return workspace_.path("medley");
  }

  void read_regions() {
    target_.regions.clear();
    std::istringstream maps(read_file(fmt::format("/proc/{}/maps", tracee_.pid())));
    for (std::string line; std::getline(maps, line);) {
      region mapped{};
      u64 offset = 0;
      char dash = 0;
      std::string access, device, inode, path;
      std::istringstream(line) >> std::hex >> mapped.start >> dash >> mapped.end >> access >>
          offset >> device >> inode >> path;
      mapped.load_bias = mapped.start - offset;
      mapped.access = (access[0] == 'r' ? ACCESS_READ : 0) | (access[1] == 'w' ? ACCESS_WRITE : 0) |
                      (access[2] == 'x' ? ACCESS_EXECUTE : 0);
      if (access[2] == 'x' && path.starts_with('/')) {
        const auto [file, is_new] = file_ids_.try_emplace(path, file_ids_.size() + 1);
        if (is_new) files_.add(file->second, open_for_reading(path), path);
        mapped.file = file->second;
      }
      target_.regions.push_back(mapped);
    }
  }

  Workspace workspace_;
  Tracee tracee_;
  HostTarget target_;
  HostMachine host_{target_};
  std::map<std::string, uint32_t> file_ids_;
  CodeFiles files_;
  TableLoader loader_{host_.tables(), files_};
};

std::string build_name(const ::testing::TestParamInfo<Build>& info) { return info.param.name; }

class RunAhead : public ::testing::TestWithParam<Build> {};

TEST_P(RunAhead, PredictsEveryBranchThatTheCpuTakes) {
  constexpr uint64_t kInstructions = 260'000;
  SteppedProgram program(GetParam());
  uint64_t predicted = 0, traces = 0, complete = 0;
  for (; predicted < kInstructions; ++traces) {
    const RawSample trace = program.trace(20 + traces % 100);
    std::span<const code_location> branches = trace.branch_ends;
    while (!branches.empty() ||
           program.thread().ip != program.address_of(trace.header.trace_end_at)) {
      const Instruction ran = program.step();
      const bool was_predicted =
          !branches.empty() && program.address_of(branches[0]) == ran.address.value;
      ASSERT_EQ(program.thread().ip,
                was_predicted ? program.address_of(branches[1]) : ran.next().value)
          << "after " << std::hex << ran.address.value << ", in trace " << std::dec << traces;
      if (was_predicted) branches = branches.subspan(2);
      ++predicted;
    }
    if (trace.header.trace_end == TRACE_COMPLETE) {
      ++complete;
    } else {
      ASSERT_NE(trace.header.trace_end, TRACE_FAULT);
      program.step();
    }
  }
  fmt::print("{} instructions in {} traces, {} of them complete\n", predicted, traces, complete);
  EXPECT_GT(predicted / traces, 100U);
}

INSTANTIATE_TEST_SUITE_P(Builds, RunAhead,
                         ::testing::Values(Build{"clang", "clang++-22 -O2", ""},
                                           Build{"clang_native",
                                                 "clang++-22 -O3 -march=native -fuse-ld=lld",
                                                 "-AVX512F,-AVX512VL"},
                                           Build{"gcc", "g++ -O2 -fstack-protector-strong -no-pie",
                                                 "-AVX512F,-AVX512VL,-AVX2,-FMA"},
                                           Build{"gcc_small_static", "g++ -Os -static", ""}),
                         build_name);

class StackWalk : public ::testing::TestWithParam<Build> {};

TEST_P(StackWalk, IsRightAtEveryInstruction) {
  struct Call {
    uint64_t return_address;
    uint64_t slot;
  };
  SteppedProgram program(GetParam());
  std::vector<Call> calls;  // Those made since stepping began.
  int whole = 0;
  constexpr int kSteps = 30'000;
  for (int step = 0; step < kSteps; ++step) {
    const Instruction ran = program.step();
    const uint64_t stack_pointer = program.thread().registers[R_SP];
    while (!calls.empty() && calls.back().slot < stack_pointer) calls.pop_back();
    if (ran.flow == ControlFlow::kCall && !program.is_call_within_thunk(ran))
      calls.push_back({ran.next().value, stack_pointer});

    const RawSample stack = program.walk_stack();
    for (size_t depth = 1; depth < stack.frames.size() && depth <= calls.size(); ++depth) {
      ASSERT_EQ(program.address_of(stack.frames[depth]), calls[calls.size() - depth].return_address)
          << "frame " << depth << " at file offset " << std::hex << stack.frames[0].offset;
    }
    if (stack.header.stack_end == STACK_COMPLETE && stack.frames.size() > calls.size()) ++whole;
  }
  EXPECT_GT(whole, kSteps * 0.999);
}

INSTANTIATE_TEST_SUITE_P(
    Builds, StackWalk,
    ::testing::Values(
        Build{"clang_lld", "clang++-22 -O2 -fuse-ld=lld", ""},
        Build{"gcc_gold", "g++ -O2 -fuse-ld=gold", ""},
        Build{"clang_frame_pointers_only",
              "clang++-22 -O2 -fno-omit-frame-pointer -fno-exceptions "
              "-fno-asynchronous-unwind-tables -fuse-ld=mold -s",
              ""},
        Build{"gcc_frame_pointers_only",
              "g++ -O2 -fno-omit-frame-pointer -fno-exceptions -fno-asynchronous-unwind-tables -s",
              ""},
        Build{"clang_inferred_retpolines",
              "clang++-22 -O2 -fno-exceptions -fno-asynchronous-unwind-tables -mretpoline "
              "-fuse-ld=lld -Wl,-z,retpolineplt,-z,now -s",
              ""},
        Build{"gcc_inferred", "g++ -O2 -fno-exceptions -fno-asynchronous-unwind-tables -s", ""},
        Build{"gcc_inline_thunks",
              "g++ -O2 -fcf-protection=none -mindirect-branch=thunk-inline "
              "-mfunction-return=thunk-inline",
              ""}),
    build_name);

}  // namespace
}  // namespace forerun::testing
