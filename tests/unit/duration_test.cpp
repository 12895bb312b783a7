#include "base/duration.h"

#include <gmock/gmock.h>

#include <map>

#include "base/error.h"

namespace forerun::testing {
namespace {

TEST(Duration, ParsesSingleAndCompoundTerms) {
  for (const auto& [text, seconds] : std::map<std::string, double>{{"500ms", 0.5},
                                                                   {"30s", 30},
                                                                   {"5m", 300},
                                                                   {"1.5 min", 90},
                                                                   {"24h", 86400},
                                                                   {"24H", 86400},
                                                                   {"7d", 604800},
                                                                   {"1h30m", 5400},
                                                                   {"1h 30min", 5400},
                                                                   {"1d1h1m1s500ms", 90061.5}}) {
    EXPECT_DOUBLE_EQ(parse_duration(text).count(), seconds) << text;
  }
  EXPECT_EQ(parse_duration("30", BareNumber::kSeconds).count(), 30);
}

TEST(Duration, ErrorNamesTheCause) {
  for (const auto& [text, cause] : std::map<std::string, std::string>{{"7", "no unit"},
                                                                      {"1h30", "no unit"},
                                                                      {"1M", "ambiguous"},
                                                                      {"1h30M", "ambiguous"},
                                                                      {"1mo", "not a unit"},
                                                                      {"30m1h", "descend"},
                                                                      {"1m1min", "descend"},
                                                                      {"", "number"},
                                                                      {"h", "number"},
                                                                      {"-1h", "number"},
                                                                      {"1h-30m", "number"},
                                                                      {"infs", "number"},
                                                                      {"1e999s", "number"}}) {
    EXPECT_THAT([&] { parse_duration(text); },
                ::testing::ThrowsMessage<Error>(::testing::HasSubstr(cause)))
        << text;
  }
  EXPECT_THROW(parse_duration("1h30", BareNumber::kSeconds), Error);
}

}  // namespace
}  // namespace forerun::testing
