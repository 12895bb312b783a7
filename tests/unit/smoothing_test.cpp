#include "output/profile/smoothing.h"

#include <gtest/gtest.h>

#include "output/profile/text_format.h"

namespace forerun {
namespace {

std::string after(void (*change)(Profile&), std::string_view text) {
  NameTable names;
  Profile profile = read_text_profile(text, "text", names);
  change(profile);
  return write_text_profile(profile);
}

TEST(Smoothing, UnseenCodeIsRareBesideItsOwnFunction) {
  EXPECT_EQ(after(smooth_counts,
                  "hot:1000002:1\n 1: 1\n 2: 0\n 3: inlinee:1000001\n  1: 1000000\n  2: 1\n"
                  "mild:10:5\n 1: 5\n 2: 5 hot:5\n 3: 0\n"),
            "hot:4000240:4\n 1: 80\n 2: 80\n 3: inlinee:4000080\n  1: 4000000\n  2: 80\n"
            "mild:41:20\n 1: 20\n 2: 20 hot:20\n 3: 1\n");
}

TEST(Smoothing, HugeCountsKeepTheirOddsIn32Bits) {
  EXPECT_EQ(after(fit_counts_to_clang,
                  "f:137438953473:68719476736\n 1: 68719476736\n 2: 51539607552 g:51539607552\n"
                  " 3: 17179869184\n 4: 1\n 5: 0\n"),
            "f:4294967296:2147483648\n 1: 2147483648\n 2: 1610612736 g:1610612736\n"
            " 3: 536870912\n 4: 1\n 5: 0\n");
  EXPECT_EQ(after(fit_counts_to_clang, "f:7:7\n 1: 7\n"), "f:7:7\n 1: 7\n");
}

}  // namespace
}  // namespace forerun
