#include "output/estimate/estimator.h"

#include <gmock/gmock.h>

#include "tests/support/traces.h"
#include "unwind/forward_unwinder.h"

namespace forerun::testing {
namespace {

// An endless loop that takes one of two arms, of two instructions each.
constexpr uint64_t kHead = 0x1000, kFirstArm = 0x1002, kSecondArm = 0x1005;
constexpr uint8_t kLoop[] = {0x74, 0x03,         // je second_arm
                             0x90, 0xeb, 0xfb,   // nop; jmp head
                             0x90, 0xeb, 0xf8};  // nop; jmp head
constexpr Method kRunAhead{SOURCE_RUN_AHEAD}, kHardware{SOURCE_LBR, Trigger::kTakenBranches};

class Estimator : public ::testing::Test {
 protected:
  // Adds samples that hit `arm`, and whose traces go on into `next_arm` and back to the head.
  void add(const Method& method, uint64_t count, uint64_t arm, uint64_t next_arm,
           uint64_t cpu_ns_each = 1000) {
    SampledCounts& counts = samples_.by_method[method];
    std::vector<Branch> branches{jump(app(arm + 1), app(kHead))};
    if (next_arm == kSecondArm) branches.push_back(jump(app(kHead), app(kSecondArm)));
    const CodeAddress stack[] = {app(arm)};
    ForwardUnwinder([&](BinaryId) -> SampledCounts& { return counts; })
        .add_trace({stack, branches, StackTime::kBeforeBranches, count}, app(next_arm + 1),
                   TRACE_COMPLETE);
    counts.samples += count;
    counts.weight += count;
    counts.cpu_ns += count * cpu_ns_each;
  }

  double share_of_first_arm(decltype(estimate_execution) estimate) const {
    double first = 0, second = 0;
    for (const auto& [range, count] : estimate(code_, samples_).ranges) {
      if (range.to.value == kFirstArm + 1) first += static_cast<double>(count);
      if (range.to.value == kSecondArm + 1) second += static_cast<double>(count);
    }
    return first / (first + second);
  }

 private:
  BinaryCode code_{{{{{kHead}, {0}, kLoop}}}, {}};
  BinarySamples samples_;
};

TEST_F(Estimator, SlowCodeDoesNotLookFrequent) {
  // The arms run equally often, but the first takes nine tenths of the time.
  for (const uint64_t next_arm : {kFirstArm, kSecondArm}) {
    add(kRunAhead, 90'000, kFirstArm, next_arm);
    add(kRunAhead, 10'000, kSecondArm, next_arm);
  }
  EXPECT_NEAR(share_of_first_arm(raw_execution), 0.7, 0.001);
  EXPECT_NEAR(share_of_first_arm(estimate_execution), 0.5, 0.01);
}

TEST_F(Estimator, MethodsCountInProportionToCpuTimeNotToSamples) {
  add(kRunAhead, 100'000, kFirstArm, kFirstArm, 1000);
  add(kHardware, 1000, kSecondArm, kSecondArm, 300'000);
  EXPECT_NEAR(share_of_first_arm(estimate_execution), 0.25, 0.05);
}

}  // namespace
}  // namespace forerun::testing
