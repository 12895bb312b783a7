// `./dev llvm-suite` does the same with records from real hardware.

#include "tests/profgen/comparison.h"

namespace forerun::testing {
namespace {

using HardwareRecords = Comparison;

TEST_F(HardwareRecords, TheRecordersDecoderAgreesWithLlvmProfgen) {
  build(kProbes);
  check("forerun record -F 4000 --trace-length 32 -o out --dump-traces trace -- ./app 1500000");
  const std::string profile = check("replay_branch_records app trace");
  EXPECT_THAT(profile, ::testing::HasSubstr("collatz_steps"));
  // Even when it ignores stacks, llvm-profgen drops samples whose stack it distrusts.
  check("grep -E 'MMAP|/0x' trace >branches");
  EXPECT_EQ(profile, theirs("--perfscript branches"));
}

}  // namespace
}  // namespace forerun::testing
