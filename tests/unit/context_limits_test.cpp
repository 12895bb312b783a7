#include "output/profile/context_limits.h"

#include <gtest/gtest.h>

#include <string>

namespace forerun {
namespace {

std::string limited(std::string_view calls, const ContextOptions& options = {}) {
  std::vector<char> frames(calls.begin(), calls.end());
  limit_callers(frames, options);
  return {frames.begin(), frames.end()};
}

TEST(ContextLimits, CollapseRepeatsOfAnyLength) {
  EXPECT_EQ(limited(""), "");
  EXPECT_EQ(limited("maaab"), "mab");
  EXPECT_EQ(limited("mabbaababc"), "mabc");
  EXPECT_EQ(limited("abcabcabcab"), "abcab");
  EXPECT_EQ(limited("abacab"), "abacab");
}

TEST(ContextLimits, ObeyTheirBounds) {
  EXPECT_EQ(limited("aababb", {.longest_recursion = 0}), "aababb");
  EXPECT_EQ(limited("aababb", {.longest_recursion = 1}), "abab");
  EXPECT_EQ(limited("mabbc", {.max_depth = 3}), "abc");
  EXPECT_EQ(limited("mabbc", {.max_depth = 0}), "");
}

}  // namespace
}  // namespace forerun
