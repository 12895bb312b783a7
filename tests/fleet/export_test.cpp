// `forerun export` on a build machine, for a program that ran stripped on other hosts.

#include <gmock/gmock.h>

#include "daemon/capture/statistics.h"
#include "snapshot/encoding.h"
#include "symbolize/binary.h"
#include "tests/support/shell.h"

namespace forerun::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

constexpr std::string_view kSource = R"(
  __attribute__((noinline)) int work(int n) { return n > 3 ? n * n : work(n + 1) + 7; }
  int main(int argc, char** argv) { return work(argc); }
)";

// build/ has the files `app`, `app.debug` and `stripped`. The profile from `app` is `expected`.
class ExportTest : public ::testing::Test {
 protected:
  ExportTest() {
    workspace.write("app.c", kSource);
    workspace.check(R"(set -e
      mkdir build snapshots
      clang-22 -O1 -g -fpseudo-probe-for-profiling -Wl,--build-id app.c -o build/app
      clang-22 -O2 -g -fpseudo-probe-for-profiling -Wl,--build-id app.c -o rebuilt
      llvm-objcopy-22 --only-keep-debug build/app build/app.debug
      llvm-objcopy-22 --strip-all build/app build/stripped)");
    build_id = write_snapshot("snapshots/a.frs", "build/app");
    write_snapshot("snapshots/b.frs", "build/app");
    workspace.check("forerun export snapshots --binary build/app --format text -o expected");
  }

  // With `get_count` samples at the start of each function. Returns the build id.
  std::string write_snapshot(
      const std::string& name, const std::string& program,
      int (*get_count)(const Symbol&) = [](const Symbol&) { return 100; }) const {
    const Binary binary({workspace.path(program)});
    Snapshot snapshot = begin_snapshot();
    snapshot.end = snapshot.begin;
    BinarySamples& samples = snapshot.binaries[binary.elf().build_id()];
    samples.path = workspace.path("host/app");
    SampledCounts& counts = samples.by_method[{}];
    for (const Symbol& symbol : binary.symbols().all()) {
      if (!symbol.is_function() || get_count(symbol) == 0) continue;
      counts.starts[{kRootContext, symbol.span.begin}] = get_count(symbol);
    }
    for (const auto& [start, count] : counts.starts) counts.samples += count;
    counts.weight = counts.cpu_ns = counts.samples;
    workspace.write(name, encode_snapshot(snapshot));
    return binary.elf().build_id();
  }

  CommandResult export_with(const std::string& flags, const std::string& servers = "") const {
    return workspace.run(
        "DEBUGINFOD_URLS={} DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1 "
        "forerun export snapshots --format text -o out {}",
        servers, flags);
  }

  void expect_same_profile(const std::string& flags, const std::string& servers = "") const {
    const CommandResult result = export_with(flags, servers);
    ASSERT_EQ(result.status, 0) << flags << ": " << result.output;
    EXPECT_EQ(workspace.read("out"), workspace.read("expected")) << flags;
    EXPECT_THAT(workspace.read("out"), HasSubstr("work"));
    workspace.check("rm out");
  }

  Workspace workspace;
  std::string build_id;
};

TEST_F(ExportTest, FindsDebugFilesByPathAndByLink) {
  expect_same_profile("--binary build/stripped --debug-binary build/app.debug");
  workspace.check(R"(mkdir -p host/.debug && cp build/app.debug host/.debug &&
                     llvm-objcopy-22 --add-gnu-debuglink=build/app.debug build/stripped host/app)");
  expect_same_profile("--binary host/app");
  expect_same_profile("--binary " + build_id);
  expect_same_profile("--binary build/app.debug");
}

TEST_F(ExportTest, FindsBuildsByIdInFoldersAndPassesOverOtherBuilds) {
  workspace.check(
      R"(mkdir -p host tree/.build-id/{0:.2} && cp rebuilt host/app &&
         cp build/app.debug tree/.build-id/{0:.2}/{1}.debug)",
      build_id, build_id.substr(2));
  expect_same_profile("--binary build/stripped --debug-dir tree");
  workspace.check("rm build/app && mkfifo build/pipe");
  expect_same_profile("--debug-dir . --binary " + build_id);
  EXPECT_THAT(export_with("--debug-dir tree --binary " + build_id).output,
              HasSubstr("cannot find build " + build_id));
}

TEST_F(ExportTest, FetchesProgramAndDebugInfoFromDebuginfod) {
  // The server lives only as long as the shell, and keeps to a network of its own.
  const std::string script = fmt::format(R"(set -e
    ip link set lo up
    export DEBUGINFOD_URLS= DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
    debuginfod -d :memory: -p 8002 -F served 2>server.log &
    trap 'kill -KILL $!' EXIT
    export DEBUGINFOD_URLS=http://127.0.0.1:8002
    for part in executable debuginfo; do
      timeout 60 sh -c "until debuginfod-find $part {0}; do rm -rf cache; sleep 0.05; done"
    done
    rm -r cache
    forerun export snapshots --format text -o by-path --binary build/stripped
    forerun export snapshots --format text -o by-id --binary {0})",
                                         build_id);
  if (workspace.run("unshare --map-root-user --net true").status != 0) {
    ASSERT_EQ(std::getenv("CI"), nullptr) << "cannot make a network namespace";
    GTEST_SKIP() << "cannot make a network namespace";
  }
  workspace.write("script", script);
  workspace.check(R"(mkdir served && cp build/stripped build/app.debug served &&
                     unshare --map-root-user --net sh script)");
  EXPECT_EQ(workspace.read("by-path"), workspace.read("expected"));
  EXPECT_EQ(workspace.read("by-id"), workspace.read("expected"));
}

TEST_F(ExportTest, SaysWhenDebuginfodDoesNotHelp) {
  const CommandResult result =
      export_with("--binary build/stripped", "file://" + workspace.path("nothing").string());
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.output, HasSubstr("debuginfod gave no debug info for build " + build_id));
}

TEST_F(ExportTest, NeverMixesBuildsAndListsThosePresent) {
  const CommandResult result = export_with("--binary rebuilt");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.output, AllOf(HasSubstr("no samples of build id"), HasSubstr(build_id)));
  write_snapshot("snapshots/c.frs", "rebuilt");
  expect_same_profile("--binary build/app");
}

TEST_F(ExportTest, MergedFileBesideItsInputsGivesTheSameProfile) {
  workspace.check("forerun merge snapshots -o snapshots/all.frs");
  expect_same_profile("--binary build/app --since 1h");
}

TEST_F(ExportTest, CorruptSnapshotIsNamedAndSkippedWithStatus3) {
  write_snapshot("snapshots/c.frs", "build/app");
  workspace.check("printf XXXX | dd of=snapshots/c.frs bs=1 seek=40 conv=notrunc");
  const CommandResult result = export_with("--binary build/app");
  EXPECT_EQ(result.status, 3);
  EXPECT_THAT(result.output, HasSubstr("skipped: snapshots/c.frs is corrupt"));
  EXPECT_EQ(workspace.read("out"), workspace.read("expected"));
}

TEST_F(ExportTest, FailureLeavesTheOutputUntouched) {
  workspace.write("out", "yesterday's profile");
  for (const char* flags : {"", "--binary rebuilt", "--binary build/stripped", "--binary app.c",
                            "--binary build/app --since 1ms", "--binary build/app absent",
                            "--binary build/stripped --debug-binary rebuilt"}) {
    EXPECT_EQ(export_with(flags).status, 1) << flags;
    EXPECT_EQ(workspace.read("out"), "yesterday's profile") << flags;
  }
  EXPECT_EQ(workspace.check("find . -name '.forerun-*'"), "");
}

TEST_F(ExportTest, NoCommandOverwritesAnInputUnderAnyAlias) {
  workspace.check(R"(set -e
    ln -s snapshots/a.frs symbolic && ln snapshots/a.frs hard && ln -s build/app.debug debug_link
    mkdir host && llvm-objcopy-22 --add-gnu-debuglink=build/app.debug build/stripped host/app
    cp build/app.debug host && cp expected profile.txt
    sha256sum snapshots/* build/* host/* hard profile.txt >checksums)");
  for (const char* arguments :
       {"export snapshots/a.frs --binary build/app -o snapshots/a.frs",
        "export snapshots --binary build/app -o build/../snapshots/b.frs",
        "export snapshots --binary build/app -o symbolic",
        "export symbolic --binary build/app -o hard",
        "export snapshots --binary build/app -o - >>hard",
        "export snapshots --binary build/app -o $PWD/build/app",
        "export snapshots --binary build/stripped --debug-binary build/app.debug -o debug_link",
        "export snapshots --binary host/app -o host/app.debug",
        "report snapshots/b.frs --html snapshots/b.frs", "merge snapshots --force -o build/app",
        "convert --binary build/app --llvm-sample-profile profile.txt -o ./profile.txt",
        "convert --binary build/app --llvm-sample-profile - -o profile.txt <profile.txt",
        "convert --binary build/app --llvm-sample-profile profile.txt -o build/app"}) {
    const CommandResult result = workspace.run("forerun {}", arguments);
    EXPECT_EQ(result.status, 1) << arguments;
    EXPECT_THAT(result.output, HasSubstr("would overwrite")) << arguments;
  }
  workspace.check("sha256sum --check checksums");
  // The search of --debug-dir opens the earlier output, which does not make it an input.
  workspace.check("forerun export snapshots --binary build/stripped --debug-dir . -o profile.txt");
}

TEST_F(ExportTest, EmptyProfileFailsInEveryFormatAndKeepsTheOutput) {
  write_snapshot("empty.frs", "build/app", [](const Symbol&) { return 0; });
  workspace.write("out", "earlier profile");
  for (const char* format :
       {"extbinary", "text", "bolt", "counts", "pprof", "folded", "memprof", "memprof-yaml"}) {
    const CommandResult result =
        workspace.run("forerun export empty.frs --binary build/app -o out --format {}", format);
    EXPECT_EQ(result.status, 1) << format << ": " << result.output;
    EXPECT_EQ(workspace.read("out"), "earlier profile") << format;
  }
  workspace.write("no_ranges", "0\n0\n");
  const CommandResult result =
      workspace.run("forerun convert --binary build/app --up no_ranges -o out");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.output, HasSubstr("the profile is empty"));
  EXPECT_EQ(workspace.read("out"), "earlier profile");
}

TEST_F(ExportTest, ProfileThatLostMostCountsFailsWithTheCause) {
  workspace.write("opaque.c", "void opaque(void) { for (;;) __asm__ volatile(\"nop\"); }");
  workspace.check("clang-22 -O1 -c opaque.c && clang-22 -O1 -g app.c opaque.o -o mixed");
  write_snapshot("mixed.frs", "mixed", [](const Symbol& symbol) {
    return std::string_view(symbol.name) == "opaque" ? 90'000 : 2'000;
  });
  const CommandResult result = workspace.run("forerun export mixed.frs --binary mixed -o partial");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.output, AllOf(HasSubstr("% of its counts"), HasSubstr("debug info"),
                                   ::testing::Not(HasSubstr("enough"))));
  workspace.check("test -s partial");

  workspace.write("out", "earlier profile");
  EXPECT_EQ(workspace.run("forerun export mixed.frs --binary mixed -o out").status, 1);
  EXPECT_EQ(workspace.read("out"), "earlier profile");
}

TEST_F(ExportTest, RecordingThatLostMostSamplesFails) {
  Statistics statistics{.samples = 1000};
  statistics.losses[index_of(Loss::kRingFull)] = 9000;
  Snapshot snapshot = begin_snapshot();
  snapshot.end = snapshot.begin;
  snapshot.counters = statistics.counters();
  workspace.write("snapshots/lossy.frs", encode_snapshot(snapshot));
  const CommandResult result = export_with("--binary build/app");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.output, HasSubstr("lost 9000 of 10000 samples"));
}

}  // namespace
}  // namespace forerun::testing
