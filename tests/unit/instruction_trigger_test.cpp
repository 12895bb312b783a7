// Release 0.1.0 sampled on retired instructions where the CPU had counters.

#include <gmock/gmock.h>

#include "daemon/capture/sampling_plan.h"
#include "snapshot/encoding.h"

namespace forerun {
namespace {

TEST(InstructionTrigger, SnapshotsThatHoldItStillOpen) {
  const Method method{SOURCE_RUN_AHEAD, Trigger{1}, MAX_BRANCHES, 512};
  Snapshot stored = begin_snapshot();
  SampledCounts& counts = stored.binaries["0123"].by_method[method];
  counts.samples = 7;
  counts.execution.ranges[{kRootContext, ElfAddress{16}, ElfAddress{32}}] = 5;

  const Snapshot opened = decode_snapshot(as_bytes(encode_snapshot(stored)), "stored",
                                          [](const std::string&) { return true; });
  const SampledCounts& opened_counts = opened.binaries.at("0123").by_method.at(method);
  EXPECT_EQ(opened_counts.samples, 7);
  EXPECT_EQ(opened_counts.execution.ranges, counts.execution.ranges);
  EXPECT_EQ(describe(method), "run-ahead, triggered by retired instructions");
}

}  // namespace
}  // namespace forerun
