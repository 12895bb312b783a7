// Code and data in unusual mappings, and files whose mappings are gone before they are opened.

#include "tests/live/recording.h"

namespace forerun::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class Mappings : public Recording {
 protected:
  void build_program(std::string_view source, std::string_view flags = "-o app") const {
    build(fmt::format("../mappings/{}", source), flags);
  }

  double get_lost_count() const {
    return count("lost", "code_without_file") + count("lost", "unreadable_file");
  }

  // For a recording of remapped_text.c that did not patch its code.
  void expect_whole_profile(std::string_view binary = "app") const {
    EXPECT_LT(get_lost_count(), 0.2 * stats["samples"].get<double>()) << stats["lost"];
    EXPECT_GT(share("stack_ends", "complete"), 0.7) << stats["stack_ends"];
    // On a busy host, traces also reach the time limit.
    EXPECT_GT(share("trace_ends", "complete") + share("trace_ends", "time_limit"), 0.7)
        << stats["trace_ends"];
    EXPECT_NEAR(counts(binary).share_of_calls("rare", "often", "run_remapped"), 0.25, 0.02);
  }
};

class RemappedTextLinkedBy : public Mappings, public ::testing::WithParamInterface<const char*> {};

TEST_P(RemappedTextLinkedBy, GetsItsProfileInAnExecutable) {
  for (const auto& [kind, mode] : {std::pair("-pie", "anonymous"), {"-no-pie", "memfd"}}) {
    SCOPED_TRACE(mode);
    build_program("remapped_text.c", fmt::format("{} {} -o app", GetParam(), kind));
    EXPECT_THAT(record(fmt::format("./app {} segment", mode)), Not(HasSubstr("cannot read")));
    expect_whole_profile();
  }
}

TEST_P(RemappedTextLinkedBy, GetsItsProfileInALibrary) {
  build_program("remapped_text.c",
                fmt::format("{} -DLIBRARY -shared -fPIC -o library.so", GetParam()));
  build_program("load_libraries.c");
  record("./app anonymous segment ./library.so");
  expect_whole_profile("library.so");
}

// With 2 MiB pages, an executable's segments have unmapped gaps between them.
INSTANTIATE_TEST_SUITE_P(, RemappedTextLinkedBy,
                         ::testing::Values("-fuse-ld=bfd", "-fuse-ld=gold", "-fuse-ld=lld",
                                           "-fuse-ld=mold",
                                           "-fuse-ld=lld -Wl,-z,max-page-size=0x200000"));

TEST_F(Mappings, RemappedTextGetsItsProfileInEveryKindOfMemory) {
  build_program("remapped_text.c");
  for (const char* arguments : {"writable segment", "shared_anonymous segment", "shared_memfd part",
                                "named_file part", "anonymous part", "anonymous fork"}) {
    SCOPED_TRACE(arguments);
    record(fmt::format("./app {}", arguments));
    expect_whole_profile();
  }
}

TEST_F(Mappings, RemappedTextIsSelectedByItsExecutable) {
  build_program("remapped_text.c");
  record("./app memfd segment", "--executable app");
  expect_whole_profile();
}

TEST_F(Mappings, RemappedTextGetsItsProfileInARunningProcess) {
  build_program("remapped_text.c");
  check(
      "./app anonymous signal >pid & while ! test -s pid; do sleep 0.05; done; "
      "forerun record -o out --stats stats -p $(cat pid) & recorder=$!; "
      "until ls -l /proc/$recorder/fd | grep -q bpf.link; do kill -0 $recorder || break; sleep "
      "0.05; done; "
      "kill -USR1 $(cat pid); wait $recorder");
  stats = nlohmann::json::parse(read("stats"));
  expect_whole_profile();
}

TEST_F(Mappings, RemappedTextOfAnUnloadedLibraryIsNotInherited) {
  // Only their symbols and build ids differ.
  for (const char* name : {"first", "second"})
    build_program("remapped_text.c",
                  fmt::format("-DLIBRARY -Dchoose={0} -shared -fPIC -o {0}.so", name));
  build_program("load_libraries.c");
  record("./app anonymous segment ./first.so ./second.so");
  EXPECT_NEAR(counts("second.so").total("second") / counts("first.so").total("first"), 1, 0.5);
}

TEST_F(Mappings, PatchedCodeIsNeverAttributedToItsFile) {
  build_program("remapped_text.c");
  for (const char* arguments : {"writable patch", "anonymous patch", "memfd later"}) {
    SCOPED_TRACE(arguments);
    record(fmt::format("./app {}", arguments));
    EXPECT_GT(count("lost", "code_without_file"), 5);
    EXPECT_GT(count("trace_ends", "foreign_code"), 200);
    for (const char* flags : {"", "--raw-counts"}) {
      const ContextCounts profile = counts("app", flags);
      EXPECT_GT(profile.total("after_patch"), 0) << flags;
      EXPECT_EQ(profile.total("rare", "work_after_patch"), 0) << flags;
    }
  }
  EXPECT_GT(counts().total("rare", "choose"), 0);
}

class SecretMemory : public Mappings {
 protected:
  void SetUp() override {
    REQUIRE_BPF();
    build_program("secret_memory.c");
    if (run("./app").status == 77) GTEST_SKIP() << "this kernel has no memfd_secret";
  }
};

TEST_F(SecretMemory, EndsTheTrace) {
  record("./app data");
  EXPECT_GT(count("trace_ends", "device_memory"), 200);
  EXPECT_LT(count("trace_ends", "complete"), 10);  // In the dynamic loader.
}

TEST_F(SecretMemory, EndsTheStackWalk) {
  record("./app stack");
  EXPECT_GT(count("stack_ends", "unreadable"), 200);
}

TEST_F(SecretMemory, MappedByAnotherThreadCostsNoOtherReads) {
  record("./app churn");
  EXPECT_LT(share("stack_ends", "unreadable"), 0.02);
  EXPECT_LT(share("trace_ends", "unknown_condition"), 0.05);
  EXPECT_GT(count("trace_ends", "complete"), 200);
}

class ExitedProcess : public Mappings {
 protected:
  // Records `command` while forerun is stopped, so that it finds none of the command's processes.
  void record_while_stopped(std::string_view command, std::string_view flags = "") {
    write("script", fmt::format("kill -STOP $PPID\n{}\nkill -CONT $PPID\n", command));
    record("sh script", flags);
  }
};

TEST_F(ExitedProcess, GetsItsCpuAndHeapProfiles) {
  build_program("exit_at_once.cpp");
  record_while_stopped("./app", "--heap");
  EXPECT_EQ(count("lost", "process_gone"), 0);
  EXPECT_THAT(check("forerun report out"), HasSubstr("spin"));
  EXPECT_THAT(check("llvm-profdata-22 show --memory out/app.memprof"), HasSubstr("52428800"));
}

TEST_F(ExitedProcess, GetsItsLibrarysProfile) {
  build_program("exit_at_once.cpp", "-shared -fPIC -o library.so");
  check("clang++-22 ./library.so -o app");
  record_while_stopped("./app");
  EXPECT_EQ(count("lost", "process_gone"), 0);
  EXPECT_THAT(check("forerun report out"), HasSubstr("spin"));
}

TEST_F(ExitedProcess, GetsItsProfileAfterItsMountNamespaceIsGone) {
  if (run("unshare -m true").status != 0) GTEST_SKIP() << "mount namespaces need CAP_SYS_ADMIN";
  check("mkdir 'host side' inside other");
  build_program("exit_at_once.cpp", "-o 'host side/app'");
  check("mkfifo inside/app");  // Opening it would block.
  for (const char* mount :
       {"--bind 'host side'", "-t overlay -o 'lowerdir=host side:other' none"}) {
    SCOPED_TRACE(mount);
    const std::string command =
        fmt::format("unshare -m sh -c \"mount {} inside && inside/app\"", mount);
    if (run("{}", command).status != 0) GTEST_SKIP() << "this host cannot mount " << mount;
    record_while_stopped(command);
    EXPECT_EQ(count("lost", "process_gone"), 0);
    EXPECT_THAT(stats["trace_end_sites"].dump(), HasSubstr(path("inside/app").string()));
  }
}

TEST_F(ExitedProcess, IsNotMistakenForTheFileThatReplacedIt) {
  build_program("exit_at_once.cpp");
  check("cp app other");
  write("script", "kill -STOP $PPID; ./app; mv other app; kill -CONT $PPID\n");
  run("forerun record -o out --stats stats -- sh script");
  stats = nlohmann::json::parse(read("stats"));
  EXPECT_GT(count("lost", "process_gone"), 10);
  EXPECT_FALSE(std::filesystem::exists(path("out/app.prof")));
}

}  // namespace
}  // namespace forerun::testing
