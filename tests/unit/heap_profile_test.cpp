#include "snapshot/heap_profile.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "output/heap/densest_interval.h"
#include "snapshot/encoding.h"

namespace forerun {
namespace {

HeapContext context_at(HeapProfile& profile, uint64_t address) {
  const TextId binary = profile.stacks.intern_binary("abcd", "/app");
  return {profile.stacks.enter(kEmptyStack, {FrameKind::kBinary, binary, {address}})};
}

Cohorts objects(double count) {
  return {{Cohort::of_live(100), {{1, count, 100 * count}, 2 * count, 3, 4, count}}};
}

HeapProfile with_census(uint64_t process, uint64_t sequence, double live) {
  HeapProfile profile;
  context_at(profile, 1000 + sequence);  // So that the profiles number their stacks differently.
  const HeapContext context = context_at(profile, 16);
  profile.events[context].allocated = {1, 10, 1000};
  profile.censuses[process] = {sequence, {{context, objects(live)}}};
  return profile;
}

TEST(HeapProfile, AddsEventsAndKeepsTheLatestCensusOfEachProcess) {
  HeapProfile sum;
  for (const HeapProfile& part :
       {with_census(7, 1, 1), with_census(7, 3, 20), with_census(7, 2, 300), with_census(8, 1, 5)})
    sum.add(part);
  const auto totals = sum.totals();
  ASSERT_EQ(totals.size(), 1U);
  const HeapTotals& total = totals.at(context_at(sum, 16));
  EXPECT_EQ(total.allocated, (HeapAmount{4, 40, 4000}));
  EXPECT_EQ(total.live_amount(), (HeapAmount{2, 25, 2500}));
  EXPECT_EQ(total.live.begin()->second.max_weight, 20);
}

TEST(HeapProfile, SurvivesASnapshotFile) {
  Snapshot snapshot;
  snapshot.heap = with_census(7, 1, 2.5);
  const HeapContext context = context_at(snapshot.heap, 16);
  snapshot.heap.events[context] += {.ended = objects(3), .lost_track = {1, 2, 3}};
  const Snapshot copy =
      decode_snapshot(as_bytes(encode_snapshot(snapshot)), "x", [](const auto&) { return true; });
  EXPECT_EQ(copy.heap.events, snapshot.heap.events);
  EXPECT_EQ(copy.heap.totals().at(context).live, objects(2.5));
}

TEST(HeapProfile, TheDensestIntervalFitsTheTablesAndTheTime) {
  const auto advice = [](double count, double lifetime_seconds) {
    HeapProfile profile;
    profile.events[context_at(profile, 16)].ended = {
        {Cohort::of_ended(100, lifetime_seconds),
         {{1, count, 100 * count}, lifetime_seconds * count}}};
    return densest_interval(profile, std::chrono::seconds(100));
  };
  EXPECT_EQ(advice(1e3, 100), 64U);
  EXPECT_EQ(advice(1e6, 100), 2048U);  // 100 MB stay live.
  EXPECT_EQ(advice(1e6, 1), 64U);
  EXPECT_EQ(advice(1e8, 1e-6), 16384U);  // 100 MB a second.
  EXPECT_EQ(advice(1e10, 1e-6), std::nullopt);
}

TEST(HeapProfile, RefusesImpossibleSums) {
  const std::string bytes = with_census(7, 1, -1).encode();
  EXPECT_THROW(HeapProfile::decode({as_bytes(bytes), "x"}), Error);
}

}  // namespace
}  // namespace forerun
