// What the probes count in each allocator, and that they harm nothing.

#include <csignal>
#include <thread>

#include "daemon/capture/process_attachment.h"
#include "daemon/capture/recorder.h"
#include "daemon/heap/process_state.h"
#include "tests/heap/heap_recording.h"

namespace forerun::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

struct Setting {
  std::string name;
  std::string link_flags;
  Probes probes;
};

class HeapForms : public HeapRecording, public ::testing::WithParamInterface<Setting> {};

TEST_P(HeapForms, EachCallCountsOnce) {
  build("forms.cpp", "-o app " + GetParam().link_flags);
  const std::string summary =
      record(GetParam().probes, "./app", "--heap-interval 1000 --heap-budget 100");
  const std::map<std::string, AllocationContext> forms = contexts("by_");
  EXPECT_EQ(forms.size(), 16) << summary;
  for (const auto& [name, context] : forms) {
    SCOPED_TRACE(name);
    EXPECT_EQ(context.evidence.amount.objects, 4);
    EXPECT_EQ(context.evidence.amount.bytes, 400'000);
    EXPECT_GE(context.calls.size(), 3);  // The function, main, and the rest.
    EXPECT_EQ(context.live_bytes, 100'000);
    EXPECT_EQ(context.uses_operator_new, name.starts_with("by_new"));
  }
}

INSTANTIATE_TEST_SUITE_P(
    Allocators, HeapForms,
    ::testing::Values(
        Setting{"glibc_sampler", "", Probes::kSampler},
        Setting{"jemalloc_sampler", "-ljemalloc", Probes::kSampler},
        Setting{"tcmalloc_sampler", "-ltcmalloc_minimal", Probes::kSampler},
        Setting{"mimalloc_sampler", "-lmimalloc", Probes::kSampler},
        Setting{"glibc", "", Probes::kAllocator},
        Setting{"jemalloc", "-ljemalloc", Probes::kAllocator},
        Setting{"tcmalloc", "-ltcmalloc_minimal", Probes::kAllocator},
        Setting{"mimalloc", "-lmimalloc", Probes::kAllocator},
        // No sampler can be preloaded into these, so `record` probes the allocator by itself.
        Setting{"glibc_static", "-static -u pthread_create -u pthread_join", Probes::kSampler},
        Setting{"jemalloc_static", "-l:libjemalloc_pic.a", Probes::kSampler},
        Setting{"tcmalloc_static", "-l:libtcmalloc_minimal.a", Probes::kAllocator}),
    [](const auto& setting) { return setting.param.name; });

class HeapProbes : public HeapRecording {};

TEST_F(HeapProbes, TargetThrowsSwitchesStacksAndForksUnharmed) {
  for (const std::string_view allocator : {"", "-ljemalloc"}) {
    build("ordeals.cpp", fmt::format("-o app {}", allocator));
    for (const Probes probes : {Probes::kSampler, Probes::kAllocator}) {
      record(probes, "./app bad_alloc fibers seccomp fork",
             "--heap-budget 100 --heap-interval 1000");
      // Allocations are still seen after an exception has left the allocator.
      EXPECT_GE(contexts("throw_bad_alloc").at("throw_bad_alloc").evidence.amount.samples, 20);
    }
  }
}

TEST_F(HeapProbes, WeightsAreUnbiased) {
  build("ordeals.cpp");
  for (const Probes probes : {Probes::kSampler, Probes::kAllocator}) {
    record(probes, "./app volume", "--heap-budget 100 --heap-interval 2000");
    const HeapAmount amount = contexts("churn").at("churn").evidence.amount;
    // Both margins are over five standard deviations.
    EXPECT_NEAR(amount.bytes, 5e6, 0.5e6);
    EXPECT_NEAR(amount.objects, 5000, 1300);
    EXPECT_LT(amount.samples, 3000);
  }
}

TEST_F(HeapProbes, ForkedChildShedsItsParentsProbes) {
  build("ordeals.cpp");
  record(Probes::kAllocator, "./app child");
}

TEST_F(HeapProbes, TargetOutlivesKilledProfilerWithItsOwnCode) {
  build("ordeals.cpp");
  check(
      "{}until [ -e probed ] || ! kill -0 $target; do sleep 0.02; done\n"
      "kill -KILL $forerun; wait $target",
      attach_to("./app outlive", ""));
}

TEST_F(HeapProbes, BusyAllocatorGetsWindowsAndNoColdHint) {
  build("ordeals.cpp");
  const std::string summary = record(Probes::kAllocator, "./app flat_out", "--heap-cold-after 1s");
  EXPECT_THAT(summary, HasSubstr("Cold hints then need the sampler"));
  EXPECT_THAT(summary, Not(HasSubstr("Cold:")));
  EXPECT_GT(contexts("churn").at("churn").evidence.amount.samples, 10);
}

TEST_F(HeapProbes, SamplerWorksEarlyAndWithoutProfiler) {
  build("ordeals.cpp");
  check("clang-22 -O2 -g -shared -fPIC $PROGRAMS/heap/early.c -o libearly.so");
  check(
      "FORERUN_HEAP_INTERVAL=100 LD_PRELOAD={}/libforerun_heap.so:./libearly.so "
      "./app bad_alloc fibers fork",
      FORERUN_BUILD_DIR);
  check(
      "forerun record --heap -o out -- sh -c 'LD_PRELOAD=$LD_PRELOAD:./libearly.so ./app "
      "bad_alloc'");
  EXPECT_EQ(contexts("allocate_early", "libearly.so").size(), 1);
}

TEST_F(HeapProbes, AnAllocatorMayEndInAJumpToMemset) {
  for (const char* flags : {"", "-fno-plt", "-fcf-protection -Wl,-z,ibtplt", "-static"}) {
    check("clang-22 -O2 -g -fno-builtin $PROGRAMS/heap/own_allocator.c -o app {}", flags);
    record(Probes::kSampler, "./app", "--heap-interval 1000 --heap-budget 100");
    EXPECT_EQ(contexts("by_")["by_calloc"].evidence.amount.bytes, 400'000) << flags;
  }
}

TEST_F(HeapProbes, AllocationsAreKeptHoweverSoonTheProcessEnds) {
  build("endings.cpp");
  for (const std::string_view ending : {"return", "_exit", "kill", "daemon"}) {
    const CommandResult result =
        run("rm -rf out; forerun record --heap -o out -- ./app {}", ending);
    SCOPED_TRACE(result.output);
    EXPECT_EQ(result.status, ending == "kill" ? 128 + SIGKILL : 0);
    EXPECT_TRUE(std::filesystem::exists(path("out/app.memprof"))) << ending;
    EXPECT_EQ(contexts("make_table")["make_table"].evidence.amount.bytes, 50 << 20) << ending;
  }
}

TEST_F(HeapProbes, SummaryNamesABinaryThatGetsNoProfile) {
  build("endings.cpp", "-g0 -o app");
  EXPECT_THAT(record(Probes::kSampler, "./app return"),
              ::testing::ContainsRegex("no heap profile of the allocations in: [^\n]*app"));
}

TEST_F(HeapProbes, InstalledProgramFindsItsSampler) {
  check("cmake --install {} --prefix usr", FORERUN_BUILD_DIR);
  EXPECT_THAT(check("usr/bin/forerun record --heap -o out -- printenv LD_PRELOAD"),
              HasSubstr("usr/lib/forerun/libforerun_heap.so\n"));
}

TEST_F(HeapProbes, FullMapIsCountedAndLeavesNothingCold) {
  build("contexts.cpp");
  const SamplingPlan plan = plan_sampling({.timer_only = true}, inspect_pmu());
  Sampler sampler(plan.method, Sampler::kDefaultRingBytes, true);
  Recorder recorder(sampler, plan,
                    {.heap = HeapOptions{.overhead_budget = 1, .max_live_objects = 8}});
  const pid_t target =
      std::stoi(check("START_FILE=go ./app 2 >/dev/null 2>&1 & echo $!; sleep 0.5"));
  const ProcessAttachment attachment(sampler, plan, target, AttachTime::kNow);
  recorder.heap()->follow_process(target);
  write("go", "");
  while (read_process_state(target)) {
    if (!recorder.serve()) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  const Snapshot snapshot = recorder.finish();
  EXPECT_GT(snapshot.counters.at("heap.lost.map_full"), 0);
  for (const auto& [context, totals] : snapshot.heap.totals())
    EXPECT_NE(HeapEvidence::of(totals).coldness(std::chrono::seconds(1)), Coldness::kCold);
}

}  // namespace
}  // namespace forerun::testing
