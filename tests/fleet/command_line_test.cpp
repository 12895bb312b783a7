// Exit statuses, as the man page lists them.

#include <gmock/gmock.h>

#include "tests/support/shell.h"

namespace forerun::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

TEST(CommandLine, UsageErrorsExitWith100To127AndNameTheCause) {
  const Workspace workspace;
  for (const auto& [arguments, cause] : std::map<std::string, std::string>{
           {"", "subcommand is required"},
           {"recrod -- true", "unknown subcommand \"recrod\""},
           {"exprot --help", "unknown subcommand \"exprot\""},
           {"record", "give one target"},
           {"record -d 1M -- true", "ambiguous"},
           {"daemon --interval 5", "no unit"},
           {"daemon --branches all", "expected auto"},
           {"status --jsno", "--jsno"},
           {"export in", "--output"},
           {"export in -o out --format elf", "--format"},
           {"merge in -o out --resolution 1", "no unit"},
           {"convert --binary app --up in -o out --skip-symbolization", "needs --perfscript"},
           {"report in --since 0s", "expected a duration from"},
           {"doctor app --heap-cold-after 1x", "not a unit"}}) {
    const CommandResult result = workspace.run("forerun {}", arguments);
    EXPECT_THAT(result.status, AllOf(::testing::Ge(100), ::testing::Le(127))) << arguments;
    EXPECT_THAT(result.output, HasSubstr(cause)) << arguments;
  }
}

TEST(CommandLine, OtherOutcomesHaveTheirDocumentedStatus) {
  const Workspace workspace;
  workspace.check("echo 'int main() {{}}' | clang-22 -xc - -s -o stripped");
  for (const auto& [arguments, status] :
       std::map<std::string, int>{{"--help", 0},
                                  {"--version", 0},
                                  {"merge --help", 0},
                                  {"record -p 2147483647 -d 1h30m", 1},
                                  {"daemon --config absent", 1},
                                  {"export absent -o out --since 1h30m", 1},
                                  {"merge absent -o out --resolution 1h30m", 1},
                                  {"convert --binary absent --ps absent -o out", 1},
                                  {"report absent", 1},
                                  {"doctor absent --heap-cold-after 1h30m", 1},
                                  {"doctor stripped >/dev/full", 1},
                                  {"doctor stripped", 2},
                                  {"status --store absent", 3}}) {
    EXPECT_EQ(workspace.run("forerun {}", arguments).status, status) << arguments;
  }
}

}  // namespace
}  // namespace forerun::testing
