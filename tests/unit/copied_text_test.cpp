#include "daemon/capture/copied_text.h"

#include <gtest/gtest.h>

namespace forerun::testing {
namespace {

// As lld lays out a small library: every segment starts in the file's first page.
CodeSummary make_small_summary() {
  return {.segments = {{{0x1500}, {0x500}, 0x200}},
          .data_segments = {{{0}, {0}, 0x500}, {{0x2700}, {0x700}, 0x100}, {{0x3800}, {0x800}, 8}}};
}

TEST(CopiedText, IsFoundFromTheSegmentAboveOrBelow) {
  for (const int64_t distance : {-0x1000, 0x1000}) {
    const text_query query{.kind = QUERY_BY_DATA_ANCHOR, .distance = distance, .size = 0x1000};
    EXPECT_EQ(compute_copy_offset(make_small_summary(), query), 0) << distance;
  }
}

TEST(CopiedText, MayStartBeforeTheFile) {
  const text_query query{.kind = QUERY_BY_EXECUTABLE, .distance = -0x2500, .size = 0x3000};
  EXPECT_EQ(compute_copy_offset(make_small_summary(), query), -0x2000);
}

TEST(CopiedText, IsNotTheGeneratedCodeBesideALibrary) {
  for (const int64_t distance : {-0x10000, 0x1000 + 0x3000}) {
    const text_query query{.kind = QUERY_BY_CODE_ANCHOR, .distance = distance, .size = 0x1000};
    EXPECT_EQ(compute_copy_offset(make_small_summary(), query), std::nullopt) << distance;
  }
}

}  // namespace
}  // namespace forerun::testing
