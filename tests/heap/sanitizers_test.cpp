// Programs that are built with a sanitizer behave under --heap as they do alone.

#include "tests/heap/heap_recording.h"

namespace forerun::testing {
namespace {

using ::testing::HasSubstr;

struct SanitizedBuild {
  std::string name;
  std::string compile_command;
};

class SanitizedProgram : public HeapRecording {
 protected:
  void build_with(std::string_view compile_command) const {
    check(
        "runtimes=-Wl,-rpath,$(dirname $(clang-22 -print-file-name=libclang_rt.asan-x86_64.so))"
        ":$(dirname $(g++ -print-file-name=libasan.so))\n"
        "{} -O1 -g -fno-omit-frame-pointer $runtimes $PROGRAMS/heap/sanitized.cpp -o app",
        compile_command);
  }
};

class EachSanitizer : public SanitizedProgram,
                      public ::testing::WithParamInterface<SanitizedBuild> {};

TEST_P(EachSanitizer, RunsAsCommandAndAsChild) {
  build_with(GetParam().compile_command);
  if (const CommandResult alone = run("./app"); alone.status != 0)
    GTEST_SKIP() << "the sanitizer does not run on this host: " << alone.output;
  EXPECT_THAT(record(Probes::kSampler, "./app"), HasSubstr("finished\n"));
  EXPECT_THAT(record(Probes::kSampler, "sh -c './app && true'"), HasSubstr("finished\n"));
}

INSTANTIATE_TEST_SUITE_P(
    Runtimes, EachSanitizer,
    ::testing::Values(
        SanitizedBuild{"gcc_address", "g++ -fsanitize=address"},
        SanitizedBuild{"gcc_address_static", "g++ -fsanitize=address -static-libasan"},
        SanitizedBuild{"gcc_thread", "g++ -fsanitize=thread"},
        SanitizedBuild{"gcc_leak", "g++ -fsanitize=leak"},
        SanitizedBuild{"clang_address", "clang++-22 -fsanitize=address -shared-libasan"},
        SanitizedBuild{"clang_address_static", "clang++-22 -fsanitize=address"},
        SanitizedBuild{"clang_thread", "clang++-22 -fsanitize=thread"},
        SanitizedBuild{"clang_memory", "clang++-22 -fsanitize=memory"}),
    [](const auto& build) { return build.param.name; });

TEST_F(SanitizedProgram, KeepsItsOptionsAndPreloadsAndFindsItsLeak) {
  build_with("g++ -fsanitize=address -DHAS_DEFAULT_OPTIONS");
  constexpr std::string_view kRecord = "forerun record --heap -o out --";
  const CommandResult leak = run("{} ./app leak", kRecord);
  EXPECT_EQ(leak.status, 43) << leak.output;
  EXPECT_THAT(leak.output, ::testing::ContainsRegex("#[0-9] .* in make_table"));
  EXPECT_EQ(contexts("make_table").at("make_table").evidence.amount.bytes, 50 << 20);
  EXPECT_EQ(run("{} env ASAN_OPTIONS=exitcode=44 ./app leak", kRecord).status, 44);
  EXPECT_THAT(check("LD_PRELOAD=libm.so.6 {} sh -c './app && printenv LD_PRELOAD'", kRecord),
              HasSubstr(":libm.so.6\n"));
}

TEST_F(SanitizedProgram, StartsWithThePreloadOfAService) {
  build_with("g++ -fsanitize=address");
  EXPECT_EQ(check("LD_PRELOAD={}/libforerun_heap.so ./app", FORERUN_BUILD_DIR), "finished\n");
}

}  // namespace
}  // namespace forerun::testing
