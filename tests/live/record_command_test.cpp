// What a person who runs `forerun record` sees and gets.

#include <unistd.h>

#include "daemon/capture/sampler.h"
#include "tests/live/recording.h"

namespace forerun::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class RecordCommand : public Recording {
 protected:
  std::string refusal(std::string_view command) const {
    const CommandResult result = run("{}", command);
    EXPECT_NE(result.status, 0) << command;
    return result.output;
  }
};

TEST_F(RecordCommand, SummarisesAndPassesOnTheExitStatus) {
  build("spin.c");
  const CommandResult result = run("forerun record --timer -o out -- ./app 100 7");
  EXPECT_EQ(result.status, 7);
  EXPECT_THAT(result.output,
              AllOf(HasSubstr("Branch source: run-ahead"), HasSubstr("Lost:     none"),
                    HasSubstr("too few: record about"), HasSubstr("Snapshot: out/"),
                    HasSubstr("-fpseudo-probe-for-profiling -fprofile-sample-use=out/app.prof"),
                    Not(HasSubstr("Recording:"))));
  EXPECT_EQ(run("forerun record -o out -- sh -c 'kill -SEGV $$'").status, 139);
}

TEST_F(RecordCommand, ShowsProgressOnATerminal) {
  build("spin.c");
  EXPECT_THAT(check("script -qec 'forerun record -o out -- ./app 300' /dev/null </dev/null"),
              HasSubstr("Recording:"));
}

TEST_F(RecordCommand, AttachesForADurationAndLeavesTheTargetRunning) {
  build("spin.c");
  check("./app 60000 & trap 'kill $!' EXIT; forerun record -o out -p $! -d 500ms && kill -0 $!");
  EXPECT_GT(counts().total("spin", "main:"), 0);
}

TEST_F(RecordCommand, SamplesOnlyTheChosenProgramsOfACommand) {
  build("spin.c");
  build("spin.c", "-Dspin=other -o other");
  record("sh -c './app 200; ./other 200'", "--executable 'ap*'");
  EXPECT_GT(counts().total("spin"), 0);
  EXPECT_THAT(refusal("forerun export out --binary other -o profile"), HasSubstr("no samples"));
  EXPECT_THAT(refusal("forerun record --executable bin/app -- true"),
              HasSubstr("--executable: expected a file's name"));
}

TEST_F(RecordCommand, LeavesTheCommandsPriorityAlone) {
  check("nice -n 3 nice >expected; nice -n 3 forerun record -o out -- nice >actual");
  EXPECT_EQ(read("actual"), read("expected"));
}

TEST_F(RecordCommand, KeepsTheSamplesWhenInterrupted) {
  build("spin.c");
  const CommandResult result =
      run("env --default-signal=INT forerun record -o out -- sh -c './app 300; kill -INT $PPID; "
          "exec sleep 60'");
  EXPECT_EQ(result.status, 130) << result.output;
  EXPECT_GT(counts().total("spin"), 0);
  check("test -s out/app.prof");
}

TEST_F(RecordCommand, WritesItsFilesWhenNobodyReadsItsMessages) {
  build("spin.c");
  check("forerun record -o out -- ./app 200 2>&1 >/dev/null | true; test -s out/app.prof");
}

TEST_F(RecordCommand, RefusesBeforeRunningAnything) {
  EXPECT_THAT(refusal("forerun record -p 2147483647"), HasSubstr("there is no process"));
  EXPECT_THAT(refusal("forerun record -o /proc/out -- touch ran"), HasSubstr("Choose another"));
  EXPECT_THAT(refusal("forerun record -o out -- ./missing"), HasSubstr("missing"));
  EXPECT_THAT(refusal("forerun record -o out"), HasSubstr("give one target"));
  EXPECT_THAT(refusal("setpriv --bounding-set=-all --inh-caps=-all forerun record -- touch ran"),
              HasSubstr("Run forerun as root"));
  check("test ! -e ran");
}

TEST_F(RecordCommand, SaysWhatABuildLacks) {
  build("spin.c", "-fno-pseudo-probe-for-profiling -o app");
  EXPECT_THAT(record("./app 100"), HasSubstr("has no pseudo probes"));
  check("test -s out/app.prof && strip app");
  EXPECT_THAT(record("./app 100"), HasSubstr("neither pseudo probes nor debug info"));
  check("test ! -e out/app.prof");
}

TEST_F(RecordCommand, NeverOverwritesItsTargetOrAnotherOutput) {
  build("spin.c");
  check(
      "echo 'touch ran' >script && chmod +x script && ln -s app alias && sha256sum app script "
      ">sums");
  for (const char* arguments : {"--stats app -- ./app 1", "--dump-traces alias -- ./app 1",
                                "--stats script -- ./script", "--dump-traces script -- sh script",
                                "--stats both --dump-traces out/../both -- ./script"}) {
    EXPECT_THAT(refusal(fmt::format("forerun record -o out {}", arguments)),
                HasSubstr("would overwrite"));
  }
  check("sha256sum --check sums && test ! -e ran -a ! -e both");
}

// The workspace's mode is 0700, so the sandbox's user cannot open these files itself.
TEST_F(RecordCommand, FindsSplitAndSeparateDebugInfoInPrivateDirectories) {
  build("spin.c", "-fno-pseudo-probe-for-profiling -gsplit-dwarf -c -o spin.o");
  check("clang-22 spin.o -o app");
  const auto expect_profile = [&] {
    record("./app 150");
    check("forerun export out --binary app -o exported && cmp exported out/app.prof");
  };
  expect_profile();
  check("llvm-dwp-22 -e app -o app.dwp && rm spin.dwo");
  expect_profile();

  build("spin.c");
  check(R"(llvm-objcopy-22 --only-keep-debug app app.debug && rm app.dwp &&
           llvm-objcopy-22 --strip-all --add-gnu-debuglink=app.debug app)");
  expect_profile();
}

TEST_F(RecordCommand, EmptyProfileFailsAndKeepsTheEarlierFile) {
  build("spin.c", "-fno-pseudo-probe-for-profiling -gsplit-dwarf -c -o spin.o");
  check("clang-22 spin.o -o app && rm spin.dwo && mkdir out && echo earlier >out/app.prof");
  const CommandResult result = run("forerun record -o out -- ./app 400");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.output, AllOf(HasSubstr("the profile is empty"), HasSubstr("spin.dwo"),
                                   Not(HasSubstr("enough")), Not(HasSubstr("Compile with"))));
  EXPECT_EQ(read("out/app.prof"), "earlier\n");
}

// A write lease on the .dwo file blocks the parser in open(), until the lease's holder exits.
TEST_F(RecordCommand, BuildsProfilesWithoutPrivilegesAndStopsOnASignal) {
  if (geteuid() != 0) GTEST_SKIP() << "only root's sandbox runs as another user";
  build("spin.c", "-fno-pseudo-probe-for-profiling -gsplit-dwarf -c -o spin.o");
  check("clang-22 spin.o -o app && chmod a+rx . spin.dwo");
  write("interrupt.py", R"(
import fcntl, os, signal, subprocess, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])
fcntl.fcntl(os.open("spin.dwo", os.O_RDWR), fcntl.F_SETLEASE, fcntl.F_WRLCK)
recorder = subprocess.Popen("forerun record -o out -- ./app 150".split())
assert signal.sigtimedwait([signal.SIGIO], 60)
children = subprocess.check_output(["pgrep", "-n", "-P", str(recorder.pid)], text=True)
print(open(f"/proc/{children.strip()}/status").read())
recorder.terminate()
sys.exit(recorder.wait(30))
)");
  const CommandResult result = run("python3 interrupt.py");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.output,
              AllOf(HasSubstr("Uid:\t65534"), HasSubstr("CapPrm:\t0000000000000000"),
                    HasSubstr("Seccomp:\t2"), HasSubstr("interrupted while building")));
  check("test ! -e out/app.prof");
  EXPECT_GT(counts().total("spin"), 0);
}

TEST_F(RecordCommand, AdvisesNoRebuildOfGoProgramsOrBystanders) {
  write("main.go", "package main\nvar n int\nfunc main() { for n < 3e8 { n++ } }\n");
  check("GOCACHE=$PWD/cache /usr/lib/go/bin/go build -o gopher main.go");
  EXPECT_THAT(record("./gopher"), AllOf(HasSubstr("Written in Go"), Not(HasSubstr("-fpseudo"))));

  build("spin.c", "-o app");
  build("spin.c", "-fno-pseudo-probe-for-profiling -o brief");
  record("sh -c './app 1200; ./brief 4'");
  check("test -s out/app.prof -a ! -e out/brief.prof");
  check("forerun export out --binary app -o exported && cmp exported out/app.prof");
}

TEST_F(RecordCommand, TheKernelAcceptsTheProgramForHardwareRecords) {
  EXPECT_NO_THROW(Sampler({SOURCE_LBR, Trigger::kTakenBranches}));
}

}  // namespace
}  // namespace forerun::testing
