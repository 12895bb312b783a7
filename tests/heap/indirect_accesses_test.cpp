// Memory is not cold if its accesses are no plain loads and stores of run-ahead.

#include <fmt/ranges.h>

#include "tests/heap/heap_recording.h"

namespace forerun::testing {
namespace {

using ::testing::HasSubstr;

class IndirectAccesses : public HeapRecording {
 protected:
  // `kinds` are the program's arguments. Skips the test if the host supports none of them.
  void expect_busy_buffers(const std::vector<std::string>& kinds,
                           std::optional<Coldness> expected_for_idle) {
    build("indirect_accesses.cpp");
    summary = record(Probes::kSampler, fmt::format("./app {}", fmt::join(kinds, " ")));
    const std::map<std::string, AllocationContext> buffers = contexts("buffer_");
    const auto get_coldness = [&](const std::string& kind) {
      return buffers.at("buffer_" + kind).evidence.coldness(std::chrono::milliseconds(500));
    };
    size_t used_count = 0;
    for (const std::string& kind : kinds) {
      if (!summary.contains(fmt::format("used {}\n", kind))) {
        fmt::print("This host does not support {}.\n", kind);
        continue;
      }
      ++used_count;
      EXPECT_EQ(get_coldness(kind), Coldness::kBusy) << kind << "\n" << summary;
    }
    if (used_count == 0) GTEST_SKIP() << "the CPU or the kernel supports none of the accesses";
    if (!expected_for_idle) return;
    EXPECT_EQ(get_coldness("idle"), *expected_for_idle) << summary;
  }

  std::string summary;
};

TEST_F(IndirectAccesses, InstructionsWithoutRuleAddressOrFileCount) {
  expect_busy_buffers({"no_rule", "unsupported", "unknown_index", "masked_load", "gather",
                       "pointers_in_memory", "scatter", "generated_code", "embedded_address"},
                      Coldness::kCold);
}

TEST_F(IndirectAccesses, SystemCallsCount) {
  expect_busy_buffers({"getrandom", "writev", "sendmsg", "recvmmsg", "vmsplice", "other_process",
                       "direct_io", "aio"},
                      Coldness::kCold);
}

TEST_F(IndirectAccesses, IoUringRequestsCount) {
  expect_busy_buffers({"ring", "ring_worker", "registered_buffer", "polled_ring"}, Coldness::kCold);
}

TEST_F(IndirectAccesses, SharedMappingIsNeverCold) {
  expect_busy_buffers({"shared_mapping"}, Coldness::kCold);
  EXPECT_THAT(summary, HasSubstr("count as busy, as they lie in shared mappings: 1\n"));
}

TEST_F(IndirectAccesses, GatherOfUnknownPointersCountsForEveryObject) {
  expect_busy_buffers({"pointers_in_register"}, std::nullopt);
  if (!IsSkipped()) {
    EXPECT_THAT(summary, HasSubstr("count as accesses to every object"));
  }
}

// Whether a sample ever lands between the two instructions depends on the CPU.
TEST_F(IndirectAccesses, PointerInVectorRegisterCounts) {
  expect_busy_buffers({"unknown_pointer"}, std::nullopt);
}

TEST_F(IndirectAccesses, ProvidedBuffersLeaveNothingCold) {
  expect_busy_buffers({"provided_buffer"}, Coldness::kBusy);
  if (!IsSkipped()) {
    EXPECT_THAT(summary, HasSubstr("buffers at unknown addresses"));
  }
}

}  // namespace
}  // namespace forerun::testing
