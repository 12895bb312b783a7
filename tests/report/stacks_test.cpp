// The terminal report, pprof and folded stacks, from real recordings.

#include <gmock/gmock.h>

#include <regex>

#include "base/text.h"
#include "tests/support/privileges.h"
#include "tests/support/shell.h"

namespace forerun::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kPprof[] = "/usr/lib/go/bin/go tool pprof -symbolize=none";
constexpr double kPoints = 6;

// The first percentage on the first line that has `pattern` after it.
double percent_before(const std::string& text, const std::string& pattern) {
  std::smatch match;
  if (std::regex_search(text, match, std::regex("([0-9.]+)%[^\n]*" + pattern)))
    return std::stod(match[1]);
  ADD_FAILURE() << pattern << " is not in\n" << text;
  return 0;
}

double folded_sum(std::string_view folded, std::string_view part) {
  double sum = 0;
  while (!folded.empty()) {
    const std::string_view line = take_line(folded);
    if (line.contains(part)) sum += parse_number(line.substr(line.rfind(' ') + 1)).value();
  }
  return sum;
}

class Stacks : public ::testing::Test, public Workspace {
 protected:
  void SetUp() override { REQUIRE_BPF(); }

  void record(std::string_view source, std::string_view command = "./app") const {
    check("clang++-22 -std=c++20 -O2 -g -fpseudo-probe-for-profiling $PROGRAMS/{} -lz -o app",
          source);
    check("forerun record --timer -o out -- {}", command);
  }
};

TEST_F(Stacks, ReportGivesSharesUnderReadableNames) {
  record("report/names.cpp");
  const std::string report = check("forerun report out -n 20");
  EXPECT_NEAR(percent_before(report, "app +shapes::Box<…>::grow"), 40, kPoints);
  EXPECT_NEAR(percent_before(report, "app +</script>.*;\\\\x1b\\[2J\\\\xff<!--"), 20, kPoints);
  EXPECT_NEAR(percent_before(report, "mycrate::parser::parse < main"), 10, kPoints);
  EXPECT_NEAR(percent_before(report, "libz.so.* adler32_z"), 10, kPoints);
  EXPECT_GT(percent_before(report, "\\[kernel\\]"), 5);
  EXPECT_THAT(report,
              AllOf(HasSubstr("overloaded(int)"), HasSubstr("overloaded(long)"),
                    HasSubstr("Profile: "), Not(HasSubstr("\x1b")), Not(HasSubstr("tucked_in"))));
  EXPECT_THAT(check("forerun report out --inlined"),
              HasSubstr("tucked_in < shapes::Box<…>::grow < main"));
}

TEST_F(Stacks, ReportGivesIndirectCallTargetsByCount) {
  record("targets/two_callers.cpp");
  const std::string report = check("forerun report out | sed -n '/^Indirect/,$p'");
  EXPECT_THAT(report, HasSubstr("callee two_callers.cpp:30"));
  EXPECT_NEAR(percent_before(report, "Square::draw"), 50, kPoints);
  EXPECT_NEAR(percent_before(report, "Circle::draw"), 50, kPoints);
}

TEST_F(Stacks, ReportShowsOnlyMeasuredBranches) {
  record("targets/two_callers.cpp");
  const auto has_branch_ratios = [this](std::string_view snapshots) {
    check("forerun report {} --html page.html", snapshots);
    return read("page.html").contains(R"("branches":[[)");
  };
  check("forerun record --branches none -o stacks -- ./app");
  EXPECT_THAT(check("forerun report stacks"),
              AllOf(HasSubstr("no branch ratios"), Not(HasSubstr("Indirect calls"))));
  EXPECT_FALSE(has_branch_ratios("stacks"));
  EXPECT_TRUE(has_branch_ratios("out stacks"));
  const std::string calls = "| sed -n '/^Indirect/,$p'";
  EXPECT_EQ(check("forerun report out stacks {}", calls), check("forerun report out {}", calls));
}

TEST_F(Stacks, ReportReadsMiniDebugInfo) {
  check(
      "clang++-22 -std=c++20 -O2 $PROGRAMS/targets/two_callers.cpp -o full && "
      "objcopy --only-keep-debug full symbols && xz symbols && strip full -o stripped && "
      "objcopy --add-section .gnu_debugdata=symbols.xz stripped app");
  check("forerun record -o out -- ./app || ls out/*.frs");
  EXPECT_THAT(check("forerun report out"),
              AllOf(HasSubstr("Square::draw"), Not(HasSubstr("app+0x"))));
  check(
      "truncate -s -20 symbols.xz && objcopy --add-section .gnu_debugdata=symbols.xz stripped app");
  EXPECT_THAT(check("forerun report out"),
              AllOf(HasSubstr("cannot decompress .gnu_debugdata"), HasSubstr("app+0x")));
}

TEST_F(Stacks, PprofAndFoldedHoldTheSameTime) {
  const std::string unit = path("x").parent_path().filename().string() + ".service";
  write("run.sh", fmt::format(R"(
    cgroup=$(findmnt -nfo TARGET -t cgroup2)/{}
    mkdir $cgroup && sh -c "echo 0 >$cgroup/cgroup.procs && exec ./app"
    rmdir $cgroup)",
                              unit));
  record("report/names.cpp", "sh run.sh");
  check("forerun export out --binary app --format pprof -o cpu.pb.gz");
  const std::string folded = check("forerun export out --binary app --format folded -o -");
  const double microseconds = folded_sum(folded, "");
  EXPECT_NEAR(microseconds, 1e6, 3e5);

  const std::string top = check("{} -top -nodefraction=0 cpu.pb.gz", kPprof);
  EXPECT_THAT(top, AllOf(HasSubstr("File: app"), HasSubstr("Type: cpu"),
                         HasSubstr("tucked_in (inline)"), HasSubstr("do_syscall_64")));
  for (const char* name : {"mycrate::parser::parse", "adler32_z"})
    EXPECT_NEAR(percent_before(top, name),
                100 * folded_sum(folded, fmt::format("{} ", name)) / microseconds, 0.02);
  EXPECT_THAT(check("{} -tags cpu.pb.gz", kPprof), ContainsRegex("process:.*<b>;.*unit:.*" + unit));
  EXPECT_THAT(check("{} -lines -top cpu.pb.gz", kPprof), HasSubstr("names.cpp:20"));

  EXPECT_THAT(
      folded,
      AllOf(HasSubstr(unit + ";<b>:\\x1b[1m;_start;"),
            ContainsRegex(
                ";main;shapes::Box<int>::grow;shapes::Box<int>::tucked_in_\\[i\\] [0-9]+\n"),
            ContainsRegex(";repeat;[^\n]*;do_syscall_64_\\[k\\];")));
  EXPECT_THAT(run("forerun export out --format folded --sample-type inuse_space -o x").output,
              HasSubstr("--heap"));
}

TEST_F(Stacks, HeapViewsAgreeWithTheHeapProfile) {
  check("clang++-22 -std=c++20 -O2 -g $PROGRAMS/heap/contexts.cpp -o app");
  check("forerun record --timer --heap --heap-cold-after 1s -o out -- ./app 3");
  const std::string cold = check("forerun report out --heap-cold-after 1s | sed -n '/^Cold/,$p'");
  EXPECT_THAT(cold, AllOf(ContainsRegex("537 MB .*make_idle.*cold, with at most"),
                          Not(HasSubstr("make_busy"))));
  EXPECT_THAT(check("forerun report out"),
              AllOf(HasSubstr("too short-lived"), Not(HasSubstr("Cold allocations"))));
  EXPECT_THAT(check("forerun doctor app out/app.memprof --heap-cold-after 1s --min-match 100"),
              HasSubstr("Cold contexts: 1 of"));

  const std::string folded =
      check("forerun export out --format folded --sample-type alloc_space -o -");
  EXPECT_NEAR(folded_sum(folded, "make_idle"), 512 << 20, 1e4);
  check("forerun export out --format pprof -o heap.pb.gz");
  EXPECT_THAT(
      check("{} -top -unit MB -nodefraction 0 -sample_index alloc_space heap.pb.gz", kPprof),
      ContainsRegex(" 512MB[^\n]*make_idle"));
}

TEST_F(Stacks, CoverAllBinariesOrOneAndFindThemAfterAMove) {
  record("targets/two_callers.cpp",
         "sh -c 'cp /bin/dd . && ./dd if=/dev/zero of=/dev/null count=300000 && ./app'");
  EXPECT_THAT(check("forerun report out"), ContainsRegex("Processes\n.*app.*dd"));
  EXPECT_THAT(check("forerun report out --binary app"), Not(HasSubstr(" dd ")));
  EXPECT_THAT(check("forerun export out --format folded -o -"),
              ContainsRegex("dd;.*hopeful|hopeful.*dd;"));
  EXPECT_THAT(run("forerun report out --binary /bin/gzip").output,
              HasSubstr("no samples of build id"));

  check("mkdir builds && mv app builds/renamed");
  EXPECT_THAT(check("forerun report out"), AllOf(HasSubstr("cannot find the build"),
                                                 HasSubstr("[app]"), Not(HasSubstr("hopeful"))));
  check("forerun export out --format pprof -o cpu.pb.gz && {} -top cpu.pb.gz", kPprof);
  EXPECT_THAT(check("forerun report out --debug-dir builds"), HasSubstr("hopeful"));
}

TEST_F(Stacks, PageHoldsOnlyTheSourceThatWasCompiled) {
  check("mkdir old && cp $PROGRAMS/targets/spin.c $PROGRAMS/targets/spin.h old");
  check("clang-22 -std=gnu23 -O2 -g old/spin.c -o app && forerun record -o out -- ./app 200");
  const auto page = [this](const char* flags) {
    check("forerun report out --html page.html {}", flags);
    return read("page.html");
  };
  const std::string code = "DEFINE_SPINNER(spin)";
  EXPECT_TRUE(page("").contains(code));
  EXPECT_FALSE(page("--no-source").contains(code));
  check("cp -r old kept && echo // >>old/spin.c");
  EXPECT_FALSE(page("").contains(code));
  EXPECT_TRUE(page("").contains("has changed since the build"));
  EXPECT_TRUE(page("--source-dir kept").contains(code));
}

}  // namespace
}  // namespace forerun::testing
