#include <gmock/gmock.h>

#include "snapshot/encoding.h"
#include "tests/support/privileges.h"
#include "tests/support/shell.h"
#include "tests/support/stack_texts.h"

namespace forerun::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::Each;
using ::testing::Key;
using ::testing::Not;
using ::testing::StartsWith;

TEST(TimedStacks, JoinUserAndKernelFramesUnderTheirProcessAndCgroup) {
  REQUIRE_BPF();
  const Workspace work;
  const std::string cgroup = "/" + work.path("x").parent_path().filename().string();
  // The cgroup is gone, like the process, before forerun reads the last samples.
  work.write("run.sh", fmt::format(R"(
    root=$(findmnt -nfo TARGET -t cgroup2)
    mkdir -p $root{0}/copy.service
    sh -c "echo 0 >$root{0}/copy.service/cgroup.procs && exec timeout 0.5 dd if=/dev/zero of=/dev/null bs=1M"
    rmdir $root{0}/copy.service $root{0})",
                                   cgroup));
  work.check("forerun record --timer -o out -- sh run.sh && mv out/*.frs s.frs");
  const Snapshot snapshot =
      decode_snapshot(as_bytes(work.read("s.frs")), "s.frs", [](const auto&) { return true; });

  const auto samples = samples_by_text(snapshot.timed);
  EXPECT_THAT(samples, Contains(Key(AllOf(StartsWith(cgroup + "/copy.service;dd;"),
                                          ContainsRegex("/dd\\+.*/libc.*;do_syscall_64;.*read")))));
  EXPECT_THAT(samples, Each(Key(Not(ContainsRegex("ffff[0-9a-f]{12}")))));
  uint64_t total = 0;
  for (const auto& [text, count] : samples) total += count;
  EXPECT_EQ(total, snapshot.counters.at("samples"));
}

}  // namespace
}  // namespace forerun::testing
