#include <gmock/gmock.h>

#include <regex>

#include "tests/profgen/comparison.h"
#include "tests/report/profiles.h"
#include "tests/support/privileges.h"

namespace forerun::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr int kPasses = 0, kError = 1, kFails = 2;

constexpr char kSource[] = R"(volatile int sink;
__attribute__((noinline)) static void helper(int n) {
  sink = n;
}
__attribute__((noinline)) void edited(int n) {
  helper(n);
#ifdef EDITED
  if (n > 3) sink = 7;
#endif
}
int main(int argc, char** argv) {
  for (int turn = 0; turn < argc; turn++) edited(turn);
}
)";

class Doctor : public ::testing::Test, public Workspace {
 protected:
  void build(std::string_view flags, std::string_view sources = "app.c") const {
    write("app.c", kSource);
    check("clang-22 -O2 {} {} -o app", flags, sources);
  }
  void build_allocations(std::string_view flags) const {
    check("clang++-22 -O2 $PROGRAMS/report/allocations.cpp {} -o app", flags);
  }
  void write_profile() const {
    write("text", probe_samples(*this, "app", "main", 600) +
                      probe_samples(*this, "app", "edited", 300) +
                      probe_samples(*this, "app", "_ZL6helperi", 100));
  }
  void convert(std::string_view flags = "") const {
    check("llvm-profdata-22 merge --sample --extbinary text -o profile {}", flags);
  }
  // What it prints, as one line.
  std::string doctor(std::string_view arguments, int status) const {
    const CommandResult result = run("forerun doctor {}", arguments);
    EXPECT_EQ(result.status, status) << result.output;
    return std::regex_replace(result.output, std::regex("\\s+"), " ");
  }
};

TEST_F(Doctor, ChecksTheHost) {
  REQUIRE_BPF();
  EXPECT_THAT(doctor("", kPasses), ContainsRegex("BTF.*accepts the BPF program.*Branch source: "));
  const CommandResult bare = run("setpriv --bounding-set=-all --inh-caps=-all forerun doctor");
  EXPECT_EQ(bare.status, kFails);
  EXPECT_THAT(bare.output, HasSubstr("not permitted"));
}

TEST_F(Doctor, PassesAGoodBuildEvenWhenStrict) {
  build(kProbes);
  write_profile();
  EXPECT_THAT(doctor("--strict app text", kPasses),
              ContainsRegex("CSSPGO.*never to malloc.* 100.0% of the samples"));
}

TEST_F(Doctor, NamesMissingFlags) {
  build("");
  EXPECT_THAT(doctor("app", kFails), HasSubstr("Compile it with -g -fpseudo-probe-for-profiling"));
  build("-fpseudo-probe-for-profiling");
  EXPECT_THAT(doctor("app", kPasses), HasSubstr("pre-inliner cannot see code sizes"));
  build("-g");
  EXPECT_THAT(doctor("--strict app", kFails),
              ContainsRegex("AutoFDO.*add -fdebug-info-for-profiling"));
  build(kLines);
  EXPECT_THAT(doctor("app", kPasses), AllOf(HasSubstr("AutoFDO"), Not(HasSubstr("told apart"))));
  build_allocations("-gmlt");
  EXPECT_THAT(doctor("app", kFails), HasSubstr("would match nothing with -gmlt alone"));
  build_allocations("-fpseudo-probe-for-profiling");
  EXPECT_THAT(doctor("app", kPasses), HasSubstr("would match nothing without debug info"));
  check("gcc -O2 -g app.c -o app");
  EXPECT_THAT(doctor("app", kFails), HasSubstr("GCC compiled it"));
}

TEST_F(Doctor, NamesWhatStrippingRemoved) {
  build(kProbes);
  check(
      "llvm-objcopy-22 --only-keep-debug app symbols && llvm-objcopy-22 --strip-all app bare && "
      "strip app");
  EXPECT_THAT(doctor("bare", kFails), HasSubstr("It is stripped"));
  EXPECT_THAT(doctor("app", kFails), HasSubstr("without the symbol table"));
  EXPECT_THAT(doctor("symbols", kFails), HasSubstr("This is a debug file"));
  EXPECT_THAT(doctor("bare --debug-binary symbols", kPasses), HasSubstr("CSSPGO"));
  build("-g -gsplit-dwarf -fpseudo-probe-for-profiling");
  check("rm *.dwo");
  EXPECT_THAT(doctor("app", kPasses), HasSubstr("Split debug info is missing"));
}

TEST_F(Doctor, NamesCodeThatCannotBeToldApartOrHasNoProbes) {
  write("other.c",
        "volatile int x;\n__attribute__((noinline)) static void helper(void) { x = 1; }\n"
        "void other(void) { helper(); __asm__(\".fill 4000, 1, 0x90\"); }");
  build(kLines, "app.c other.c");
  EXPECT_THAT(doctor("app", kPasses),
              ContainsRegex("one name \\(helper\\).*-funique-internal-linkage-names"));
  check("clang-22 -O2 -c other.c");
  build(kProbes, "app.c other.o");
  EXPECT_THAT(doctor("app", kPasses),
              ContainsRegex("of its code has pseudo probes.*no frame pointers"));
  build(fmt::format("{} -fno-omit-frame-pointer", kProbes), "app.c other.c");
  EXPECT_THAT(doctor("--strict app", kPasses), Not(HasSubstr("frame pointers")));
}

TEST_F(Doctor, NamesProbesInSplitFunctions) {
  write("split.cpp", R"(volatile int sink;
    struct Guard { ~Guard() { sink = 1; } };
    void (*volatile risky)();
    int main() { Guard guard; risky(); })");
  check("clang++-19 -O2 {} -fsplit-machine-functions -mllvm -mfs-split-ehcode split.cpp -o app",
        kProbes);
  EXPECT_THAT(doctor("app", kFails), HasSubstr("Remove -fsplit-machine-functions"));
}

TEST_F(Doctor, MeasuresStalenessInEveryForm) {
  build(kProbes);
  write_profile();
  write("text", read("text") + "gone:1000:1\n 1: 1000\n !CFGChecksum: 1\n");
  build(fmt::format("{} -DEDITED", kProbes));
  const auto lists_stale = ContainsRegex(
      "35.0% of the samples.* 50.0% not in the binary (gone|GUID).* 15.0% checksum differs edited");
  EXPECT_THAT(doctor("app text", kFails), lists_stale);
  EXPECT_THAT(doctor("app text --min-match 35", kPasses), lists_stale);
  check("printf '\\357\\273\\277' >windows && sed 's/$/\\r/' text >>windows");
  EXPECT_THAT(doctor("app windows", kFails), lists_stale);
  for (const char* flags : {"", "--compress-all-sections", "--split-layout"}) {
    convert(flags);
    EXPECT_THAT(doctor("app profile", kFails), lists_stale) << flags;
  }
}

TEST_F(Doctor, MatchesRecordedProfilesWithTheOptimisedBuild) {
  REQUIRE_BPF();
  for (const std::string_view kind : {kProbes, kLines}) {
    const std::string compile =
        fmt::format("clang++-22 -std=c++20 -O2 {} $PROGRAMS/targets/two_callers.cpp", kind);
    check("{} -o app && rm -rf out && forerun record -o out -- ./app", compile);
    check("{} -fprofile-sample-use=out/app.prof -Wl,--gc-sections -o optimised", compile);
    for (const char* flags : {"", "--format text", "--gen-cs-nested-profile=0", "--use-md5",
                              "--compress-all-sections"}) {
      check("forerun export out --binary app -o profile {}", flags);
      doctor("app profile --min-match 100", kPasses);
      doctor("optimised profile --min-match 90", kPasses);
    }
  }
}

TEST_F(Doctor, MatchesLineProfilesByLine) {
  build(kLines);
  write("text", "main:1000:1\n 1: 700\n 40: 300\n");
  EXPECT_THAT(doctor("app text", kFails),
              ContainsRegex("70.0% of the samples.*30.0% lines moved main"));
  build(kProbes);
  EXPECT_THAT(doctor("app text", kFails), HasSubstr("not made from a build with pseudo probes"));
}

TEST_F(Doctor, NamesStaticFunctionsThatClangWillNotFind) {
  build(kProbes);
  write_profile();
  convert("--use-md5");
  EXPECT_THAT(doctor("app profile", kPasses),
              ContainsRegex("90.0% of the samples.*suffix ignored helper.*--use-md5"));
  build(kProbes, "$PWD/app.c");
  EXPECT_THAT(doctor("app text", kPasses),
              ContainsRegex("90.0% of the samples.*suffix differs helper.*-fmacro-prefix-map"));
}

TEST_F(Doctor, NamesProfilesOfAnotherKind) {
  const std::string flow_sensitive = fmt::format("{} -mllvm -enable-fs-discriminator", kProbes);
  build(flow_sensitive);
  write_profile();
  EXPECT_THAT(doctor("app text", kPasses), HasSubstr("which a text profile cannot say"));
  convert();
  EXPECT_THAT(doctor("app profile", kPasses),
              HasSubstr("build is flow-sensitive and the profile is not"));
  check("forerun convert --binary app --llvm-sample-profile text -o profile");
  build(kProbes);
  EXPECT_THAT(doctor("app profile", kPasses),
              HasSubstr("profile is flow-sensitive and the build is not"));
  build("-g");
  EXPECT_THAT(doctor("app text", kFails), HasSubstr("Clang ignores it"));
}

TEST_F(Doctor, NamesWeakProfiles) {
  build(kLines);
  write("text", "main:0:0\n 1: 0\n");
  EXPECT_THAT(doctor("app text", kFails), HasSubstr("holds no samples"));
  write("text", "main:5:0\n 1: 5\n !Attributes: 1\n");
  EXPECT_THAT(doctor("app text", kPasses),
              ContainsRegex("about 10 times as long.*no entry counts.*pre-inliner ran"));
  write("text", "main:500:1\n 1: 500\n 1: vtables _ZTV1A:5\n");
  write("symbols", "edited\n");
  convert("--prof-sym-list=symbols --extbinary-write-vtable-type-prof");
  EXPECT_THAT(doctor("app profile", kPasses), ContainsRegex("symbol list.*vtable counts"));
}

TEST_F(Doctor, ForeseesClangsRefusalOfAStaleProfile) {
  std::string source = "int main(void) {}\n", profile;
  for (int number = 0; number < 60; ++number) {
    source += fmt::format("void f{}(void) {{}}\n", number);
    profile += fmt::format("f{}:1000:1000\n 1: 1000\n !CFGChecksum: 1\n", number);
  }
  write("many.c", source);
  write("text", profile);
  build(kProbes, "many.c");
  EXPECT_THAT(doctor("app text", kFails), HasSubstr("60 of 60 hot functions"));
  EXPECT_NE(run("clang-22 -O2 {} -fprofile-sample-use=text -c many.c", kProbes).status, 0);
}

TEST_F(Doctor, ReadsHeapProfiles) {
  build_allocations("-g");
  for (const char* flags : {"", "--memprof-version=4", "--memprof-full-schema"}) {
    write_heap_profile(*this, {.flags = flags});
    EXPECT_THAT(doctor("app heap.memprof", kPasses),
                ContainsRegex("Cold contexts: 1 of 2.*Clang 19 rejects.* 100.0% of the "
                              "contexts.*need cloning.*has no hints"))
        << flags;
  }
  EXPECT_THAT(doctor("app heap.yaml", kFails), HasSubstr("this one is YAML"));
  check("llvm-profdata-22 merge heap.memprof heap.memprof -o merged");
  EXPECT_THAT(doctor("app merged", kFails), HasSubstr("merge snapshots instead"));
}

TEST_F(Doctor, NamesWeakHeapProfiles) {
  build_allocations("-g");
  write_heap_profile(*this, {.line_offset = 20});
  EXPECT_THAT(doctor("app heap.memprof", kFails), HasSubstr("lines moved allocate"));
  write_heap_profile(*this, {.lifetime_ms = 30'000});
  EXPECT_THAT(doctor("app heap.memprof", kPasses), HasSubstr("none can be cold"));
  write_heap_profile(*this, {.busy_density = 0});
  EXPECT_THAT(doctor("app heap.memprof", kPasses),
              ContainsRegex("density is 0.*cold for every caller"));
  write_heap_profile(*this, {.has_call_sites = false});
  EXPECT_THAT(doctor("app heap.memprof", kPasses), HasSubstr("no call sites"));
}

TEST_F(Doctor, NamesMemProfBuildsThatLostSomething) {
  write_heap_profile(*this);
  build_allocations(fmt::format("{} -fmemory-profile-use=heap.memprof", kProbes));
  EXPECT_THAT(doctor("app heap.memprof", kPasses), HasSubstr("clang dropped the probes"));
  build_allocations(
      "-g -fmemory-profile-use=heap.memprof -flto=thin -fuse-ld=lld "
      "-Wl,-mllvm,-enable-memprof-context-disambiguation,-mllvm,-supports-hot-cold-new");
  EXPECT_THAT(doctor("app", kPasses), HasSubstr("MemProf's clones, but no call"));
}

TEST_F(Doctor, RefusesDamagedProfiles) {
  build(kProbes);
  write_profile();
  convert();
  write_heap_profile(*this);
  for (const char* name : {"profile", "heap.memprof"}) {
    const std::string whole = read(name);
    for (size_t size = 16; size + 16 < whole.size(); size += 41) {
      write("cut", whole.substr(0, size));
      EXPECT_THAT(doctor("app cut", kError), HasSubstr("cut is cut short"));
    }
  }
  EXPECT_THAT(doctor("app app.c", kError), HasSubstr("not a line of a sample profile"));
  EXPECT_THAT(doctor("text", kError), HasSubstr("text"));
}

}  // namespace
}  // namespace forerun::testing
