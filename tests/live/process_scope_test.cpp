// Which processes `record -- CMD` and `record -p` sample, and in what proportion.

#include <csignal>
#include <sstream>
#include <thread>

#include "base/error.h"
#include "daemon/capture/process_attachment.h"
#include "daemon/capture/recorder.h"
#include "daemon/commands/statistics_report.h"
#include "tests/live/recording.h"

namespace forerun::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class ProcessScope : public Recording {
 protected:
  void TearDown() override {
    if (!cgroup_.empty()) run("rmdir {0}/*/ {0}", cgroup_);
  }

  // It has the children `first` and `second`.
  std::string create_cgroup() {
    cgroup_ = find_cgroup_mount().value() / fmt::format("forerun-test-{}", getpid());
    check("mkdir -p {0}/first {0}/second", cgroup_);
    return cgroup_;
  }

  double get_sampled_time(std::string_view function) const {
    std::istringstream lines(check("forerun export out --format folded -o - 2>/dev/null"));
    double total = 0;
    for (std::string line; std::getline(lines, line);) {
      if (line.contains(fmt::format(";{}", function)))
        total += std::stod(line.substr(line.rfind(' ')));
    }
    return total;
  }

  void expect_true_shares() {
    EXPECT_NEAR(get_sampled_time("request") / get_sampled_time("background"), 4, 1);
    stats = nlohmann::json::parse(read("stats"));
    EXPECT_GT(count("cpu_ns", "used"), 1e9);
    EXPECT_GT(count("cpu_ns", "sampled"), 0.9 * count("cpu_ns", "used"));
    // The kernel stops counting a process's time before it frees its memory, but samples go on.
    EXPECT_LT(count("cpu_ns", "sampled"), 1.5 * count("cpu_ns", "used"));
  }

 private:
  std::string cgroup_;
};

TEST_F(ProcessScope, ThreadsAndProcessesShorterThanAPeriodGetTheirShare) {
  build("short_lived.c");
  for (const char* kind : {"threads", "processes"}) {
    SCOPED_TRACE(kind);
    EXPECT_THAT(record(fmt::format("./app {}", kind)), HasSubstr("CPU time: "));
    expect_true_shares();
  }
}

TEST_F(ProcessScope, TheyGetItInARunningProcessToo) {
  build("short_lived.c");
  // The CPU time counter is the last event that the recorder opens, and the only one it keeps.
  check(
      "mkfifo start; (read line <start; exec ./app threads) & target=$!\n"
      "forerun record -o out --stats stats -p $target & recorder=$!\n"
      "until ls -l /proc/$recorder/fd | grep -q perf_event; do kill -0 $recorder || break; "
      "sleep 0.05; done; echo >start; wait $recorder");
  expect_true_shares();
}

TEST_F(ProcessScope, ADaemonIsFollowedAndTheCommandsStatusIsKept) {
  build("short_lived.c");
  const CommandResult result = run("forerun record -o out --stats stats -- ./app daemon");
  EXPECT_EQ(result.status, 3);
  EXPECT_THAT(result.output, HasSubstr("Recording its descendants"));
  expect_true_shares();
}

TEST_F(ProcessScope, TheDurationEndsTheRecordingOfADaemonAndLeavesItInItsCgroup) {
  check(
      "forerun record -o out -d 300ms -- sh -c 'sleep 100 >/dev/null 2>&1 & echo $! >pid' &&"
      "trap 'kill $(cat pid)' EXIT && cmp /proc/self/cgroup /proc/$(cat pid)/cgroup");
}

TEST_F(ProcessScope, TheCommandKeepsItsCgroupAndItsNeighboursAreNotSampled) {
  build("spin.c");
  build("spin.c", "-Dspin=other -o other");
  check(
      "echo 0 >{}/first/cgroup.procs; ./other 60000 >/dev/null & trap 'kill $!; wait' EXIT\n"
      "forerun record -o out -- sh -c './app 300; cat /proc/self/cgroup >actual'\n"
      "cmp actual /proc/self/cgroup",
      create_cgroup());
  EXPECT_GT(get_sampled_time("spin"), 0);
  EXPECT_EQ(get_sampled_time("other"), 0);
}

TEST_F(ProcessScope, AProcessIsFollowedIntoAnotherCgroup) {
  build("short_lived.c");
  check(
      "echo 0 >{0}/first/cgroup.procs; forerun record -o out --stats stats -- ./app threads "
      "{0}/second",
      create_cgroup());
  expect_true_shares();
}

TEST(CpuTimeShortfall, IsReportedUnlessChanceExplainsIt) {
  Statistics statistics{.samples = 1000, .cpu_time = {3'800'000'000, 1'000'000'000}};
  EXPECT_THAT(summarise(Statistics::from_counters(statistics.counters())),
              HasSubstr("74% of the target's CPU time has no samples"));
  statistics = {.samples = 8, .cpu_time = {120'000'000, 80'000'000}};
  EXPECT_THAT(summarise(statistics), Not(HasSubstr("warning")));
}

// Software events stand in for a branch event that never fires, or whose records are empty.
TEST_F(ProcessScope, UnusableBranchRecordsStopTheRecordingAndTheTimerStillMeasuresTime) {
  build("spin.c");
  for (const auto& [config, cause] : {std::pair(PERF_COUNT_SW_DUMMY, "gave no sample"),
                                      {PERF_COUNT_SW_CPU_CLOCK, "have no branch"}}) {
    SamplingPlan plan = plan_sampling({.frequency_hz = 4000}, {});
    plan.method = {SOURCE_LBR, Trigger::kTakenBranches};
    plan.branch_event = plan.event;
    plan.branch_event->config = config;
    Sampler sampler(plan.method);
    Recorder recorder(sampler, plan, {});
    const pid_t target = std::stoi(check("./app 60000 >/dev/null 2>&1 & echo $!"));
    const auto record_until_exit = [&] {
      const ProcessAttachment attachment(sampler, plan, target, AttachTime::kNow);
      while (attachment.find_running_process()) {
        if (!recorder.serve()) std::this_thread::sleep_for(std::chrono::milliseconds(10));
      }
    };
    EXPECT_THAT(record_until_exit, ::testing::ThrowsMessage<Error>(HasSubstr(cause)));
    kill(target, SIGKILL);
    const Snapshot snapshot = recorder.finish();
    EXPECT_TRUE(snapshot.binaries.empty());
    uint64_t timed_samples = 0;
    for (const auto& [key, time] : snapshot.timed.times) timed_samples += time.samples;
    EXPECT_GT(timed_samples, 100);
    EXPECT_EQ(timed_samples, recorder.statistics().samples);
  }
}

}  // namespace
}  // namespace forerun::testing
