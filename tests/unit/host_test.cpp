#include "daemon/capture/host.h"

#include <gmock/gmock.h>

namespace forerun::testing {
namespace {

TEST(Host, OnlyConfidentialityLockdownPreventsSampling) {
  HostFacts host{.kernel_release = "6.12.1", .has_btf = true, .capabilities = UINT64_MAX};
  host.lockdown_modes = "none [integrity] confidentiality";
  EXPECT_THAT(host_problems(host), ::testing::IsEmpty());
  host.lockdown_modes = "none integrity [confidentiality]";
  EXPECT_THAT(host_problems(host), ::testing::ElementsAre(::testing::HasSubstr("kernel lockdown")));
}

}  // namespace
}  // namespace forerun::testing
