// From the probes' records to a verdict.

#include "daemon/heap/heap_ledger.h"

#include <gtest/gtest.h>

#include <cmath>

#include "daemon/heap/x86_probes.h"
#include "output/heap/memprof.h"

namespace forerun {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kSecond = 1'000'000'000, kMegabyte = 1'000'000, kAddress = uint64_t{1} << 40;

class HeapLedgerTest : public ::testing::Test {
 protected:
  HeapLedgerTest() { ledger.set_sampling_period(1ms, 0); }

  heap_header at(uint64_t seconds) const {
    heap_header header = process;
    header.time_ns = seconds * kSecond;
    return header;
  }
  void allocate(uint64_t seconds, uint64_t address, uint64_t size, uint64_t weight = 1) {
    ledger.allocate({at(seconds), address, size, size * weight}, {});
  }
  // Traces that do nothing else than touch `address`.
  void touch(uint64_t seconds, uint64_t address, int traces) {
    const accessed_line line{address, {.by_grain = {500}}};
    while (traces-- > 0) ledger.access({.heap = at(seconds), .instructions = 1000}, {&line, 1});
  }
  HeapEvidence evidence_at(uint64_t seconds, std::chrono::seconds cpu_time = {}) {
    for (const auto& followed : ledger.processes()) {
      ledger.see_alive(followed.process.space, 0, {});
      ledger.see_alive(followed.process.space, seconds * kSecond, cpu_time);
    }
    sum.add(ledger.take());
    return HeapEvidence::of(sum.totals()[{}]);
  }
  Coldness verdict_at(uint64_t seconds) { return evidence_at(seconds).coldness(kColdLifetime); }

  heap_header process{.pid = 7, .space = 1, .stack_start = 0x7000, .start_ns = 1};
  HeapLedger ledger{4};
  HeapProfile sum;
};

TEST_F(HeapLedgerTest, FollowsAnIdleObjectAcrossSnapshots) {
  allocate(1, kAddress, 10 * kMegabyte);
  EXPECT_EQ(verdict_at(100), Coldness::kShortLived);
  EXPECT_EQ(verdict_at(301), Coldness::kCold);
  ledger.free({at(401), kAddress});
  const HeapEvidence evidence = evidence_at(900);
  EXPECT_EQ(evidence.amount, (HeapAmount{1, 1, 1e7}));
  EXPECT_DOUBLE_EQ(evidence.lifetime_seconds, 400);
  // Three traces' worth of accesses could have gone unseen.
  EXPECT_NEAR(evidence.density_bound, 3 * 1e-3 * kFastestAccessesPerSecond / 1e7 / 400, 1e-4);
}

TEST_F(HeapLedgerTest, SeeingNoAccessToASmallObjectProvesNothing) {
  allocate(1, kAddress, 64, 8192);
  const HeapEvidence evidence = evidence_at(1000);
  EXPECT_EQ(evidence.coldness(kColdLifetime), Coldness::kUndecided);
  const MemInfo info = MemInfo::of(evidence);
  EXPECT_GE(info.density_hundredths, 5 * info.count);
  EXPECT_LE(info.density_hundredths, 100'000ULL * info.count);  // Nor is it hot.
}

TEST_F(HeapLedgerTest, ABufferOfAFewIntervalsMayHaveHadUnsampledForerunners) {
  const auto allocate_sampled = [this](uint64_t address, uint64_t size) {
    const double chance = -std::expm1(-static_cast<double>(size) / (512 << 10));
    ledger.allocate({at(1), address, size, static_cast<uint64_t>(size / chance)}, {});
  };
  allocate_sampled(kAddress, 2 * kMegabyte);
  EXPECT_EQ(verdict_at(1000), Coldness::kUndecided);
  allocate_sampled(2 * kAddress, 2 * kMegabyte);
  EXPECT_EQ(verdict_at(2000), Coldness::kCold);
}

TEST_F(HeapLedgerTest, ABusyNeighbourInTheCacheLineIsNoHit) {
  allocate(1, kAddress + 16, 10 * kMegabyte);
  touch(2, kAddress, 10'000);
  EXPECT_EQ(evidence_at(301).density, 0);
}

TEST_F(HeapLedgerTest, AnIdleBufferDoesNotHideSmallBusyObjects) {
  allocate(1, kAddress, 1000 * kMegabyte);
  allocate(1, 2 * kAddress, 64, 8192);
  touch(2, 2 * kAddress, 1);
  EXPECT_EQ(verdict_at(1000), Coldness::kBusy);
}

TEST_F(HeapLedgerTest, AForkedChildsAccessesCount) {
  allocate(1, kAddress, 10 * kMegabyte);
  process = {.pid = 8, .space = 2, .stack_start = 0x7000, .start_ns = 2 * kSecond};
  touch(3, kAddress, 1000);
  EXPECT_EQ(verdict_at(1000), Coldness::kBusy);
}

TEST_F(HeapLedgerTest, OneSampleOfAsynchronousIoMakesABufferBusy) {
  allocate(1, kAddress, 1000 * kMegabyte);
  const accessed_line line{kAddress | LINE_IS_ASYNCHRONOUS};
  ledger.access({.heap = at(2)}, {&line, 1});
  EXPECT_EQ(verdict_at(1000), Coldness::kBusy);
}

TEST_F(HeapLedgerTest, AnObjectAllocatedInAKnownSharedMappingIsBusy) {
  allocate(1, kAddress, 10 * kMegabyte);
  ledger.set_shared_memory(process.space, {.mappings = {{kAddress + 10 * kMegabyte, kAddress}}});
  EXPECT_EQ(verdict_at(500), Coldness::kCold);
  allocate(501, 2 * kAddress, 10 * kMegabyte);
  EXPECT_EQ(verdict_at(1000), Coldness::kBusy);
}

TEST_F(HeapLedgerTest, PagesPinnedForADeviceLeaveNothingCold) {
  allocate(1, kAddress, 10 * kMegabyte);
  ledger.set_shared_memory(process.space, {.has_pinned_pages = true});
  EXPECT_EQ(verdict_at(1000), Coldness::kBusy);
}

TEST_F(HeapLedgerTest, CalleeSavedRegistersCountOnlyInCodeThatCannotBeLifted) {
  allocate(1, kAddress, 10 * kMegabyte);
  const accessed_line line{kAddress | LINE_IF_UNLIFTABLE};
  ledger.access({.heap = at(2)}, {&line, 1}, false);
  EXPECT_EQ(evidence_at(300).density, 0);
  ledger.access({.heap = at(301)}, {&line, 1}, true);
  EXPECT_GT(evidence_at(302).density, 0);
}

TEST_F(HeapLedgerTest, AnExecEndsEveryLifetime) {
  allocate(1, kAddress, 10 * kMegabyte);
  ++process.space;
  touch(2, 0, 1);
  EXPECT_EQ(verdict_at(1000), Coldness::kShortLived);
}

TEST_F(HeapLedgerTest, AProcessThatRanUnsampledHasNothingCold) {
  allocate(1, kAddress, 10 * kMegabyte);
  EXPECT_NE(evidence_at(1000, 500s).coldness(kColdLifetime), Coldness::kCold);
}

TEST_F(HeapLedgerTest, ALossEndsTrustEvenInRecordsOnTheirWay) {
  allocate(1, kAddress, 10 * kMegabyte);
  EXPECT_EQ(verdict_at(300), Coldness::kCold);
  ledger.lose_track_of_all(302 * kSecond);
  allocate(301, 2 * kAddress, 10 * kMegabyte);
  EXPECT_EQ(verdict_at(1000), Coldness::kUntracked);
}

TEST_F(HeapLedgerTest, CountsUnseenFreesAndOverflow) {
  allocate(1, kAddress, 10 * kMegabyte);
  for (uint64_t index = 1; index <= 5; ++index)
    allocate(2, index * kAddress + kMegabyte, 10 * kMegabyte);
  EXPECT_EQ(ledger.unseen_free_count(), 1);
  EXPECT_EQ(ledger.overflow_count(), 1);
  EXPECT_EQ(verdict_at(1000), Coldness::kUntracked);
}

TEST(UsdtOperands, TakesRegistersAndWordsInMemoryOnly) {
  const probe_operand operand = parse_usdt_operand("8@-16(%rbp)").value_or(probe_operand{});
  EXPECT_TRUE(operand.is_in_memory);
  EXPECT_EQ(operand.offset_words, -2);
  EXPECT_TRUE(parse_usdt_operand("-8@%r15"));
  for (const char* text : {"", "4@%eax", "8@$5", "8@3(%rbp)", "8@(%rax,%rbx,8)", "8@8192(%rsp)"})
    EXPECT_FALSE(parse_usdt_operand(text)) << text;
}

}  // namespace
}  // namespace forerun
