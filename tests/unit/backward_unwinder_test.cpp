#include "unwind/backward_unwinder.h"

#include <gmock/gmock.h>

#include <array>
#include <string>

#include "tests/support/traces.h"

namespace forerun::testing {
namespace {

using ::testing::UnorderedElementsAre;

class Backward : public ::testing::Test {
 protected:
  unsigned add(const std::vector<CodeAddress>& stack, const std::vector<Branch>& branches) {
    return unwinder_.add({stack, branches});
  }

  std::vector<std::string> list(size_t binary, auto ExecutionCounts::* table) const {
    return list_edges(counts_.at(binary), table);
  }

 private:
  std::array<ExecutionCounts, 2> counts_;
  BackwardUnwinder unwinder_{
      {.counts_of = [this](BinaryId id) -> ExecutionCounts& { return counts_.at(index_of(id)); }}};
};

TEST_F(Backward, CallsAndReturnsMoveBetweenContexts) {
  EXPECT_EQ(add({app(300), app(125), app(15)}, {jump(app(100), app(105)), call(app(110), app(200)),
                                                ret(app(210), app(115)), call(app(120), app(300))}),
            0U);
  EXPECT_THAT(list(0, &ExecutionCounts::ranges),
              UnorderedElementsAre("15 105-110", "15 115 200-210", "15 115-120"));
  EXPECT_THAT(list(0, &ExecutionCounts::branches),
              UnorderedElementsAre("15 100-105", "15 110-200", "15 115 210-115", "15 120-300"));
}

TEST_F(Backward, EachBinaryGetsItsOwnCountsAndContextsRestart) {
  add({app(210), lib(525), app(105), app(15)},
      {jump(app(90), app(95)), call(app(100), lib(500)), call(lib(520), app(200)),
       jump(app(205), app(210))});
  EXPECT_THAT(list(0, &ExecutionCounts::ranges), UnorderedElementsAre("15 95-100", "200-205"));
  EXPECT_THAT(list(1, &ExecutionCounts::ranges), UnorderedElementsAre("500-520"));
  EXPECT_THAT(list(1, &ExecutionCounts::branches), UnorderedElementsAre("1-500", "520-1"));
}

TEST_F(Backward, AnImpossibleRangeCostsOlderBranchesTheirContext) {
  EXPECT_EQ(add({app(130), app(15)}, {jump(app(50), app(60)), jump(app(70), app(190)),
                                      jump(app(100), app(110)), jump(app(120), app(130))}),
            1U);
  EXPECT_THAT(list(0, &ExecutionCounts::ranges), UnorderedElementsAre("60-70", "15 110-120"));
}

}  // namespace
}  // namespace forerun::testing
