// The bounds in docs/limits.md. Within them input is handled, and past them it is refused with a
// clear message; either way in little time and memory.

#include <elf.h>
#include <gmock/gmock.h>

#include <bit>

#include "base/limits.h"
#include "snapshot/encoding.h"
#include "symbolize/binary.h"
#include "symbolize/names.h"
#include "tests/profgen/perf_files.h"
#include "tests/support/shell.h"
#include "unwind/x86/instruction.h"

namespace forerun::testing {
namespace {

// `work` calls itself from three places, which is enough for stacks that never repeat.
constexpr std::string_view kSource = R"(
  volatile int sink;
  __attribute__((noinline)) void work(int n) {
    if (n > 9) return;
    work(n + 1); sink = 1; work(n + 2); sink = 2; work(n + 3); sink = 3;
  }
  int main(int argc, char** argv) { work(argc); return 0; }
)";

class Limits : public ::testing::Test, public Workspace {
 protected:
  Limits() {
    write("app.c", kSource);
    check("clang-22 -O1 -g -fpseudo-probe-for-profiling -no-pie -Wl,--build-id app.c -o app");
    const Binary binary({path("app")});
    build_id = binary.elf().build_id();
    work = std::ranges::find(binary.symbols().all(), std::string_view("work"), &Symbol::name)->span;
    for (ElfAddress at = work.begin; at < work.end;) {
      const auto instruction = decode_instruction(binary.elf().code().bytes_from(at), at);
      if (instruction->flow == ControlFlow::kCall) calls.push_back(*instruction);
      at = instruction->next();
    }
    write("counts", fmt::format("1\n{0:x}-{0:x}:1\n0\n", work.begin.value));
  }

  // With 600 MB of address space and 10 s of CPU time. Standard input comes from `source`.
  CommandResult capped(std::string_view arguments, std::string_view source = ":") const {
    return run("({}) | (ulimit -v 600000 && ulimit -t 10 && MALLOC_ARENA_MAX=1 forerun {})", source,
               arguments);
  }

  CommandResult convert(std::string_view arguments, std::string_view source = ":") const {
    return capped(fmt::format("convert --binary app --threads 2 -o out {}", arguments), source);
  }

  // No piece of this sequence is followed by a copy of itself (Thue), so no recursion collapses.
  const Instruction& call_at_depth(size_t depth) const {
    return calls.at(1 + std::popcount(depth + 1) % 2 - std::popcount(depth) % 2);
  }

  // As perf script prints it.
  std::string sample(size_t frames, size_t branches) const {
    std::string text = fmt::format("\t{:x}\n", calls[0].address.value);
    for (size_t depth = frames - 1; depth-- > 0;) {
      text += fmt::format("\t{:x}\n", call_at_depth(depth).next().value);
    }
    for (size_t index = 0; index < branches; ++index) {
      text += fmt::format(" 0x{:x}/0x{:x}/P/-/-/0", calls[0].address.value, work.begin.value);
    }
    return text + "\n";
  }

  // With a sample in each context along one chain of calls.
  std::string snapshot(size_t context_depth, size_t stack_depth) const {
    Snapshot made = begin_snapshot();
    SampledCounts& counts = made.binaries[build_id].by_method[{}];
    ContextId context = kRootContext;
    for (size_t depth = 0; depth < context_depth; ++depth) {
      counts.starts[{context, work.begin}] = 1;
      context = counts.execution.contexts.enter(context, call_at_depth(depth).next());
    }
    counts.samples = counts.weight = counts.cpu_ns = context_depth;
    StackId stack = kEmptyStack;
    for (size_t depth = 0; depth < stack_depth; ++depth) {
      stack = made.timed.stacks.enter(stack, StackFrame{});
    }
    made.timed.times[{stack}] = {1, 1};
    return encode_snapshot(made);
  }

  std::string build_id;
  AddressSpan work;
  std::vector<Instruction> calls;
};

MATCHER_P(is_refused_with, words, "") {
  *result_listener << "status " << arg.status << ": " << arg.output;
  return arg.status == 1 && arg.output.contains(words);
}

TEST_F(Limits, PerfScriptText) {
  write("deep", sample(kDeepestContext, 1));
  EXPECT_EQ(convert("--ps deep").status, 0);
  write("wide", sample(kMostFramesInSample, kMostBranchesInSample));
  EXPECT_EQ(convert("--ps wide --csprof-max-context-depth 100").status, 0);

  write("deeper", sample(kDeepestContext + 2, 1));
  EXPECT_THAT(convert("--ps deeper"),
              is_refused_with("the limit is 4096; see --csprof-max-context-depth"));
  write("frames", sample(kMostFramesInSample + 1, 1));
  EXPECT_THAT(convert("--ps frames"),
              is_refused_with("number of frames is 8193, and the limit is 8192"));
  write("branches", sample(1, kMostBranchesInSample + 1));
  EXPECT_THAT(convert("--ps branches"), is_refused_with("branches is 4097, and the limit is 4096"));
  EXPECT_THAT(convert("--ps -", fmt::format("echo {}; cat deep", kLargestCount + 1)),
              is_refused_with("a sample's weight is"));
}

TEST_F(Limits, EndlessInput) {
  for (const char* input : {"--ps", "--up", "--llvm-sample-profile"}) {
    EXPECT_THAT(convert(fmt::format("{} /dev/zero", input)), is_refused_with("is not text"))
        << input;
  }
  EXPECT_THAT(convert("--pd /dev/zero"), is_refused_with("is not a perf.data file"));
  EXPECT_THAT(capped("daemon --config /dev/zero"), is_refused_with("is not text"));
  EXPECT_THAT(capped("daemon --config /dev/stdin", "yes '#'"),
              is_refused_with("the limit of 1 MiB"));

  constexpr std::string_view kEndlessLine = R"(tr '\0' x </dev/zero)";
  EXPECT_THAT(convert("--ps -", kEndlessLine),
              is_refused_with("no sample ends in the next 64 MiB"));
  EXPECT_THAT(convert("--up -", kEndlessLine), is_refused_with("the line is longer than 64 MiB"));
  EXPECT_THAT(convert("--ps -", "yes '\t401000'"),
              is_refused_with("no sample ends in the next 64 MiB"));
  EXPECT_THAT(convert("--ps -", R"(seq -f 'PERF_RECORD_MMAP 1/1: [%.0f0(1) @ 0]: x lib' 1 inf)"),
              is_refused_with("process 1 has more than 65536 code mappings"));
}

TEST_F(Limits, PerfDataIsStreamedEvenWithoutRounds) {
  const perf::RecordedSample large{
      .pid = perf::Pid{1}, .stack = {{}}, .branches = std::vector<perf::RecordedBranch>(2000)};
  const std::string empty = LoadedRecording{}.as_perf_data();
  write("header", empty);
  std::string samples = LoadedRecording{.samples = {100, large}}.as_perf_data();
  write("samples", samples.substr(empty.size()));
  EXPECT_THAT(convert("--pd -", "cat header; for n in $(seq 140); do cat samples; done"),
              is_refused_with("has no mmap event for app"));  // After all 670 MB.
}

TEST_F(Limits, TextProfiles) {
  const auto context_of = [&](size_t frames) {
    std::string text = "[";
    for (size_t depth = 0; depth < frames; ++depth) {
      text += fmt::format("{}0x{:x}", depth > 0 ? " @ " : "", call_at_depth(depth).address.value);
    }
    write("context", text + "]\n" + read("counts"));
    return convert("--up context --use-offset=0");
  };
  EXPECT_EQ(context_of(kDeepestContext - 1).status, 0);
  EXPECT_THAT(context_of(kDeepestContext + 1),
              is_refused_with("context:1: expected at most 4096 frames"));
  EXPECT_THAT(convert("--up -", "echo 1000000000000000000; echo 1-2:3"),
              is_refused_with("standard input:2: expected FROM-TO:COUNT, not the end of the file"));
  EXPECT_THAT(convert("--up -", fmt::format("echo 1; echo 1-2:{}", kLargestCount + 1)),
              is_refused_with("a count of at most"));

  const auto nested = [&](size_t levels) {
    std::string text = "work:1:1\n 2: 1\n";  // An empty profile would be a failure.
    for (size_t depth = 1; depth <= levels; ++depth) text.append(depth, ' ').append("1: work:1\n");
    write("nested", text);
    return convert("--llvm-sample-profile nested");
  };
  EXPECT_EQ(nested(kDeepestContext).status, 0);
  EXPECT_THAT(nested(kDeepestContext + 1), is_refused_with("nested more than 4096 deep"));
}

TEST_F(Limits, Binaries) {
  const auto with_probes_nested = [&](size_t levels) {
    ByteWriter tree;
    // The outermost function has a probe at its entry, since an empty profile would be a failure.
    tree.fixed(guid_of("work"));
    tree.raw(std::string_view("\1\1\1\x80\0\2", 6));
    for (size_t depth = 1; depth <= levels; ++depth) {
      tree.fixed(guid_of("work"));
      tree.raw(depth < levels ? std::string_view("\0\1\2", 3) : std::string_view("\0\0", 2));
    }
    write("probes", tree.data());
    check("llvm-objcopy-22 --update-section .pseudo_probe=probes app");
    return convert("--up counts --use-offset=0");
  };
  EXPECT_EQ(with_probes_nested(kDeepestInlining).status, 0);
  EXPECT_THAT(with_probes_nested(1'000'000), is_refused_with("nests inlined functions too deeply"));

  check("llvm-objcopy-22 --compress-sections=.debug_info=zstd app");
  const size_t header = ElfFile(path("app")).find_section(".debug_info")->header.sh_offset;
  std::string file = read("app");
  file.at(header + offsetof(Elf64_Chdr, ch_size) + 4) = 1;
  write("app", file);
  EXPECT_THAT(convert("--up counts --use-offset=0"), is_refused_with("claims an impossible size"));
}

TEST_F(Limits, Snapshots) {
  const auto export_of = [&](const std::string& bytes, std::string_view format) {
    write("a.frs", bytes);
    return capped(fmt::format("export a.frs --binary app --format {} -o out", format));
  };
  for (const char* format : {"extbinary", "bolt"}) {
    EXPECT_EQ(export_of(snapshot(kDeepestContext, kDeepestContext), format).status, 0) << format;
  }
  EXPECT_THAT(export_of(snapshot(200'000, 1), "extbinary"),
              is_refused_with("a.frs has a context of more than 4096 frames"));
  write("a.frs", snapshot(1, 200'000));
  EXPECT_THAT(capped("merge a.frs -o b.frs"),
              is_refused_with("has a stack of more than 4096 frames"));

  Snapshot swollen = begin_snapshot();
  swollen.timed.stacks.intern(std::string(40 << 20, 'x'));
  swollen.timed.times[{}] = {1, 1};
  write("a.frs", encode_snapshot(swollen));
  EXPECT_THAT(capped("merge a.frs -o b.frs"), is_refused_with("claims an impossible size"));
}

}  // namespace
}  // namespace forerun::testing
