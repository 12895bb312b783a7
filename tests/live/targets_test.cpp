// The kinds of programs that a recording must follow, or else count and name.

#include "tests/live/recording.h"

namespace forerun::testing {
namespace {

using ::testing::HasSubstr;
using Target = Recording;

class LinkedBy : public Recording, public ::testing::WithParamInterface<const char*> {};

TEST_P(LinkedBy, ThreadsChildrenExecAndLibrariesAreFollowed) {
  build("family.c", fmt::format("{} -shared -fPIC -DSPINNER=in_library -o library.so", GetParam()));
  build("family.c", fmt::format("{} -shared -fPIC -DSPINNER=in_plugin -o plugin.so", GetParam()));
  for (const char* kind : {"-pie", "-no-pie"}) {
    SCOPED_TRACE(kind);
    build("family.c", fmt::format("{} {} ./library.so -o app", GetParam(), kind));
    record("./app", "-F 2000");
    EXPECT_GT(share("stack_ends", "complete"), 0.7);
    check("test -s out/app.prof -a -s out/library.so.prof -a -s out/plugin.so.prof");
    const ContextCounts profile = counts();
    for (const char* function : {"in_main", "in_child", "after_exec"})
      EXPECT_GT(profile.total(function, "main:"), 0) << function;
    EXPECT_GT(profile.total("in_thread", "run_thread"), 0);
    EXPECT_GT(counts("library.so").total("in_library"), 0);
    EXPECT_GT(counts("plugin.so").total("in_plugin"), 0);
  }
}

INSTANTIATE_TEST_SUITE_P(, LinkedBy,
                         ::testing::Values("-fuse-ld=bfd", "-fuse-ld=gold", "-fuse-ld=lld",
                                           "-fuse-ld=mold"));

TEST_F(Target, WithoutABuildIdIsKnownByItsContents) {
  build("spin.c", "-Wl,--build-id=none -o app");
  build("known_branches.c", "-Wl,--build-id=none -o other");
  record("./app 100");
  check("cp app copy");
  EXPECT_GT(counts("copy").total("spin"), 0);
  EXPECT_THAT(run("forerun export out --binary other -o profile").output, HasSubstr("no samples"));
}

TEST_F(Target, LinkedStaticallyUnderAnUnusualPath) {
  check("mkdir 'my földer'");
  build("spin.c", "-static -o 'my földer/änd app'");
  EXPECT_THAT(record("'./my földer/änd app' 200"),
              HasSubstr("'-fprofile-sample-use=out/änd app.prof'"));
  EXPECT_GT(share("stack_ends", "complete"), 0.7);
  EXPECT_GT(counts("'my földer/änd app'").total("spin", "main:"), 0);
}

TEST_F(Target, Of32BitsIsCountedAndNamed) {
  write("loop.s",
        ".globl _start; _start: mov $300000000, %ecx; 1: dec %ecx; jnz 1b\n"
        "mov $1, %eax; xor %ebx, %ebx; int $0x80\n");
  check("clang-22 -m32 -nostdlib -static loop.s -o app");
  if (run("./app").status != 0) GTEST_SKIP() << "this kernel runs no 32-bit programs";
  EXPECT_THAT(record("./app"), HasSubstr("in a 32-bit process"));
  EXPECT_GT(count("lost", "32_bit"), 10);
  EXPECT_EQ(stats["traces"], 0);
}

TEST_F(Target, GeneratedCodeIsCountedAndNamed) {
  build("awkward.cpp");
  EXPECT_THAT(record("./app generated_code", "-F 2000"), HasSubstr("in code without a file"));
  EXPECT_GT(count("lost", "code_without_file"), 200);
  const ContextCounts profile = counts();
  EXPECT_LT(profile.total("generated_code"), profile.total("spin") / 20);
}

TEST_F(Target, DeepStacksAndSignalFramesAreWalked) {
  build("awkward.cpp");
  for (const char* behaviour : {"300_frames", "in_signal_handler"}) {
    record(fmt::format("./app {}", behaviour));
    EXPECT_GT(count("stack_ends", "complete"), 200) << behaviour;
    EXPECT_LE(count("stack_ends", "no_rule") + count("stack_ends", "bad_frame"), 2) << behaviour;
  }
  record("./app 10000_frames");
  EXPECT_GT(count("stack_ends", "too_deep"), 200);
  EXPECT_GT(counts().total("spin", "recurse"), 0);
}

TEST_F(Target, StillInTheDynamicLoader) {
  record("sh -c 'for run in $(seq 20); do clang-22 --version; done'");
  EXPECT_LT(share("stack_ends", "no_rule"), 0.05);
}

TEST_F(Target, WithAThousandThreads) {
  build("awkward.cpp");
  record("./app many_threads", "-F 4000");
  EXPECT_GT(count("trace_ends", "complete"), 1000);
  EXPECT_GT(counts().total("spin"), 0);
}

TEST_F(Target, ALibraryAtAnotherOnesOldAddressKeepsItsOwnSamples) {
  build("family.c", "-shared -fPIC -DSPINNER=first -o first.so");
  build("family.c", "-shared -fPIC -DSPINNER=other -o other.so");
  build("awkward.cpp");
  record("./app libraries_at_one_address");
  EXPECT_NEAR(counts("other.so").total("other") / counts("first.so").total("first"), 3.5, 1.5);
}

TEST_F(Target, UnderADebuggerStillStopsAndFinishes) {
  build("spin.c");
  const std::string printed =
      record("gdb -nx -batch -ex 'break spin' -ex run -ex continue --args ./app 200");
  EXPECT_THAT(printed, HasSubstr("Breakpoint 1, spin"));
  EXPECT_THAT(printed, HasSubstr("exited normally"));
  EXPECT_GT(counts().total("spin", "main:"), 0);
}

}  // namespace
}  // namespace forerun::testing
