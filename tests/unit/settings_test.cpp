#include "daemon/service/settings.h"

#include <gmock/gmock.h>

#include <regex>

#include "base/error.h"

namespace forerun::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

auto numbers_of(const Settings& settings) {
  return std::tuple(settings.store, settings.interval, settings.retention.max_age,
                    settings.retention.max_bytes, settings.sampling.source,
                    settings.sampling.frequency_hz, settings.cpu_share, settings.memory_bytes,
                    settings.profile_window, settings.writes_profiles,
                    settings.profile_memory_bytes);
}

TEST(Settings, TheShippedFileShowsEverySettingWithItsDefault) {
  const std::string shipped = read_file(FORERUN_TEST_PROGRAMS "/../../systemd/forerun.conf");
  for (const SettingKind& kind : setting_kinds())
    EXPECT_THAT(shipped, HasSubstr(fmt::format("\n#{} = ", kind.name)));
  const std::string uncommented = std::regex_replace(shipped, std::regex("\n#(\\w)"), "\n$1");
  EXPECT_EQ(numbers_of(parse_config(uncommented, "file")), numbers_of({}));
  EXPECT_TRUE(parse_config(shipped, "file").cgroups.is_whole_machine());
}

TEST(Settings, AreReadAsPeopleWriteThem) {
  const Settings settings = parse_config(
      "\xef\xbb\xbf; Ours.\r\n"
      "\r\n"
      "\tinterval=1.5 min  # Often.\r\n"
      "# An old Mac's line.\r"
      "keep-size =\u00a0 2G\r\n"
      "unit = nginx\r\n"
      "unit = 'db-*'\r\n"
      "executable = \"/opt/my app #2\"",
      "file");
  EXPECT_EQ(settings.interval, 90s);
  EXPECT_EQ(parse_config("keep-for = 1h30m", "file").retention.max_age, 90min);
  EXPECT_EQ(settings.retention.max_bytes, uint64_t{2} << 30);
  EXPECT_THAT(settings.cgroups.units, ElementsAre("nginx.service", "db-*"));
  EXPECT_THAT(settings.executables, ElementsAre("/opt/my app #2"));
}

TEST(Settings, AMistakeIsNamedWithItsLine) {
  for (const auto& [line, cause] :
       std::map<std::string, std::string>{{"interval 5m", "expected NAME = VALUE"},
                                          {"intervall = 5m", "no such setting"},
                                          {"interval = 5", "such as 5m"},
                                          {"keep-for = 1M", "ambiguous"},
                                          {"interval = nans", "such as 5m"},
                                          {"cpu-budget = 0,5%", "a share from"},
                                          {"cpu-budget = 0.5", "a share from"},
                                          {"memory-budget = 10MB", "a size from"},
                                          {"cgroup = # none", "the value is missing"},
                                          {"store = \"/open", "not closed"}}) {
    EXPECT_THAT([&] { parse_config("# A comment.\n" + line, "file"); },
                ::testing::ThrowsMessage<Error>(
                    ::testing::AllOf(HasSubstr("file:2: `" + line), HasSubstr(cause))));
  }
}

}  // namespace
}  // namespace forerun::testing
