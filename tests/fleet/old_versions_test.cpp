// Snapshots that earlier versions wrote must open for ever. Never regenerate the files in
// fixtures/: add new ones when the format changes. Version 1's are `record --heap` of a small
// program on the hosts one.example and two.example; the merged file has a part for each.

#include <gmock/gmock.h>

#include "daemon/commands/snapshot_sources.h"

namespace forerun::testing {
namespace {

constexpr char kFixtures[] = FORERUN_TEST_PROGRAMS "/../fleet/fixtures";
constexpr char kProgramId[] = "3150b17c3eb979bc17d65d48304da140de229db2";
constexpr uint64_t kSampleWeight = 1984;

MergedSnapshots read_fixture(const std::string& name) {
  return merge_snapshots({{std::filesystem::path(kFixtures) / name}},
                         [](const std::string&) { return true; });
}

TEST(OldVersions, Version1KeepsItsCounts) {
  const Snapshot snapshot = read_fixture("version1.frs").sum;
  EXPECT_EQ(snapshot.host, "one.example");
  EXPECT_EQ(snapshot.counters.at("samples"), 110U);
  const BinarySamples& program = snapshot.binaries.at(kProgramId);
  EXPECT_EQ(program.path, "/opt/app/bin/app");
  ASSERT_EQ(program.by_method.size(), 1U);
  EXPECT_EQ(program.by_method.begin()->first.source, SOURCE_RUN_AHEAD);

  SampledCounts counts = program.by_method.begin()->second;
  EXPECT_EQ(counts.samples, 79U);
  const ElfAddress leaf_start{4480}, leaf_end{4508}, after_call{4635};
  const ContextId in_leaf = counts.execution.contexts.enter(kRootContext, after_call);
  EXPECT_EQ(counts.execution.ranges.at({in_leaf, leaf_start, leaf_end}), 4951 * kSampleWeight);
  EXPECT_EQ(counts.execution.branches.at({in_leaf, leaf_end, after_call}), 4989 * kSampleWeight);
}

TEST(OldVersions, Version1KeepsItsTimedStacksAndHeap) {
  const Snapshot snapshot = read_fixture("version1.frs").sum;
  uint64_t samples = 0;
  for (const auto& [stack, time] : snapshot.timed.times) samples += time.samples;
  EXPECT_EQ(samples, 110U);
  HeapTotals heap;
  for (const auto& [context, totals] : snapshot.heap.totals()) heap += totals;
  EXPECT_EQ(heap.allocated.samples, 111U);
  EXPECT_NEAR(heap.allocated.bytes, 134609367, 5);
  EXPECT_NEAR(heap.live_amount().bytes, 66698335, 5);
}

TEST(OldVersions, Version1MergedFileKnowsItsInputs) {
  const MergedSnapshots both = read_fixture(".");
  EXPECT_THAT(both.problems, ::testing::IsEmpty());
  EXPECT_EQ(both.count, 2U);
  EXPECT_EQ(both.sum.host, "2 hosts");
  EXPECT_EQ(both.sum.counters.at("samples"), 216U);
}

}  // namespace
}  // namespace forerun::testing
