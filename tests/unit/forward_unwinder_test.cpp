#include "unwind/forward_unwinder.h"

#include <gmock/gmock.h>

#include <array>

#include "tests/support/traces.h"

namespace forerun::testing {
namespace {

using ::testing::UnorderedElementsAre;

Branch long_jump(CodeAddress from, CodeAddress to) {
  return {from, to, BranchKind::kLongJump, {}, {{100}, {200}}};
}

class Forward : public ::testing::Test {
 protected:
  void add(const std::vector<CodeAddress>& stack, const std::vector<Branch>& branches,
           CodeAddress end) {
    unwinder_.add_trace({stack, branches, StackTime::kBeforeBranches}, end, TRACE_COMPLETE);
  }

  std::vector<std::string> ranges(size_t binary = 0) const {
    return list_edges(counts_.at(binary).execution, &ExecutionCounts::ranges);
  }

 private:
  std::array<SampledCounts, 2> counts_;
  ForwardUnwinder unwinder_{
      [this](BinaryId id) -> SampledCounts& { return counts_.at(index_of(id)); }};
};

TEST_F(Forward, CallsAndReturnsMoveBetweenContexts) {
  add({app(205), app(115), app(15)}, {ret(app(210), app(115)), call(app(120), app(300))}, app(308));
  EXPECT_THAT(ranges(), UnorderedElementsAre("15 115 205-210", "15 115-120", "15 125 300-308"));
}

TEST_F(Forward, TheContextSurvivesACallIntoAnotherBinary) {
  add({app(95), app(15)}, {call(app(100), lib(500)), ret(lib(520), app(105))}, app(110));
  EXPECT_THAT(ranges(), UnorderedElementsAre("15 95-100", "15 105-110"));
  EXPECT_THAT(ranges(1), UnorderedElementsAre("500-520"));
}

TEST_F(Forward, ASwitchOfStacksForgetsTheCallers) {
  add({app(205), app(115), app(15)}, {ret(app(210), app(400))}, app(410));
  EXPECT_THAT(ranges(), UnorderedElementsAre("15 115 205-210", "400-410"));
}

TEST_F(Forward, ALongJumpLeavesTheFramesInBetween) {
  add({lib(500), app(305), app(115), app(15)}, {long_jump(lib(510), app(150))}, app(160));
  EXPECT_THAT(ranges(), UnorderedElementsAre("15 150-160"));
}

TEST_F(Forward, AStackThatTheExceptionUnwinderRewroteGivesNoCallers) {
  add({lib(500), app(115), app(115), app(15)}, {long_jump(lib(510), app(150))}, app(160));
  EXPECT_THAT(ranges(), UnorderedElementsAre("150-160"));
}

}  // namespace
}  // namespace forerun::testing
