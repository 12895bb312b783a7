// From a recording to the hints that a rebuilt program passes to its allocator.

#include "tests/heap/heap_recording.h"

namespace forerun::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

// Clang passes 1 for cold, and 128 for not cold.
constexpr std::string_view kOnlyIdleIsCold =
    "768 128\n269484032 128\n270532608 128\n271581184 128\n272629760 128\n536870912 1\n";

class HeapHints : public HeapRecording {
 protected:
  std::string hints_with(std::string_view profile, int clang = 22) const {
    return check(
        "clang++-{0} -O2 -c $PROGRAMS/heap/hints.cpp && "
        "clang++-{0} -O2 -g -flto=thin -c $PROGRAMS/heap/contexts.cpp -fmemory-profile-use={1} "
        "-mllvm -memprof-ave-lifetime-cold-threshold=1 && "
        "clang++-{0} -O2 -flto=thin -fuse-ld=lld-{0} contexts.o hints.o -o hinted "
        "-Wl,-mllvm,-enable-memprof-context-disambiguation,-mllvm,-optimize-hot-cold-new,"
        "-mllvm,-supports-hot-cold-new && ./hinted 0 | sort -nu",
        clang, profile);
  }
};

TEST_F(HeapHints, SamplerGivesColdHintToIdleContextOnly) {
  build("contexts.cpp");
  const std::string summary = record(Probes::kSampler, "./app 3", "--heap-cold-after 1s");
  EXPECT_THAT(summary, ContainsRegex("Cold: 537 MB in 1 context\n +537 MB +allocate .* make_idle"));
  EXPECT_THAT(summary, HasSubstr("-fmemory-profile-use=out/app.memprof"));
  EXPECT_THAT(summary, HasSubstr("TCMalloc"));
  EXPECT_THAT(summary, ContainsRegex("record with: --heap-interval [0-9]+ -F"));
  EXPECT_EQ(hints_with("out/app.memprof", 22), kOnlyIdleIsCold);
  EXPECT_EQ(hints_with("out/app.memprof", 19), "536870912 1\n");  // It leaves the others alone.

  EXPECT_THAT(check("forerun export out --binary app --format memprof -o exported"),
              HasSubstr("too short for anything to be cold"));
  EXPECT_EQ(read("exported"), read("out/app.memprof"));
  check("forerun export out --binary app --format memprof-yaml -o yaml");
  check("llvm-profdata-22 merge yaml -o from-yaml");
  EXPECT_EQ(check("llvm-profdata-22 show --memory from-yaml | sort"),
            check("llvm-profdata-22 show --memory exported | sort"));
}

TEST_F(HeapHints, AllocatorProbesGiveColdHintToIdleContextOnly) {
  build("contexts.cpp");
  // The budget is generous since a loaded machine makes probes seem dear.
  EXPECT_THAT(record(Probes::kAllocator, "./app 3", "--heap-budget 50"), Not(HasSubstr("windows")));
  EXPECT_EQ(hints_with("out/app.memprof"), kOnlyIdleIsCold);
}

// Without branches, run-ahead still runs for its accesses, as it does beside LBR.
TEST_F(HeapHints, SharedLibraryGetsItsOwnProfileWhateverTheBranchSource) {
  build("contexts.cpp", "-shared -fPIC -o libcontexts.so");
  check("clang++-22 ./libcontexts.so -o app");
  record(Probes::kSampler, "./app 3", "--branches none");
  EXPECT_EQ(hints_with("out/libcontexts.so.memprof"), kOnlyIdleIsCold);
  EXPECT_FALSE(snapshots().counters.contains("branches") && snapshots().counters["branches"] > 0);
}

TEST_F(HeapHints, LostRecordsAreCountedAndLeaveNothingCold) {
  build("contexts.cpp");
  const std::string summary = check(
      "{}run_for() {{ until [ $(cut -d' ' -f14 /proc/$target/stat) -ge $1 ]; do sleep 0.05; done; "
      "}}\n"
      "run_for 20; kill -STOP $forerun; run_for 200; kill $target; kill -CONT $forerun\n"
      "wait $forerun; cat log",
      attach_to("./app 200", "--heap-cold-after 1s --heap-budget 50 -F 10000"));
  EXPECT_THAT(summary, ContainsRegex("Lost [0-9]+, as the ring buffer was full"));
  EXPECT_THAT(summary, Not(HasSubstr("Cold:")));
  EXPECT_THAT(hints_with("out/app.memprof"), Not(HasSubstr(" 1\n")));
}

TEST_F(HeapHints, ExportSaysWhatIsMissing) {
  build("contexts.cpp");
  check("forerun record -o plain -- ./app 0.05");
  EXPECT_THAT(run("forerun export plain --binary app --format memprof -o x").output,
              HasSubstr("record with --heap"));
  record(Probes::kAllocator, "./app 0.3", "--heap-budget 0");
  EXPECT_THAT(run("forerun export out --binary app --format memprof -o x").output,
              ContainsRegex("got no probes.*no allocation was sampled"));
  record(Probes::kSampler, "./app 0.3");
  EXPECT_THAT(run("forerun export out --binary /bin/true --format memprof -o x").output,
              HasSubstr("no allocations by build id"));
  check("strip -g app");
  EXPECT_THAT(run("forerun export out --binary app --format memprof -o x").output,
              HasSubstr("debug info"));
  EXPECT_FALSE(std::filesystem::exists(path("x")));
}

}  // namespace
}  // namespace forerun::testing
