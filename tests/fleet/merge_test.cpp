// Selecting and merging snapshot files, as `export`, `report` and `merge` all do.

#include <gmock/gmock.h>

#include "base/error.h"
#include "daemon/commands/snapshot_sources.h"
#include "tests/support/random_snapshot.h"
#include "tests/support/shell.h"

namespace forerun::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// The files in/0.frs to in/7.frs, two in each of four hours of the recent past.
class MergeTest : public ::testing::Test {
 protected:
  MergeTest() {
    std::mt19937 random(1);
    workspace.check("mkdir in");
    const auto start = std::chrono::floor<std::chrono::hours>(now()) - 10h + 10min;
    for (int index = 0; index < 8; ++index) {
      Snapshot& snapshot = originals.emplace_back(random_snapshot(random));
      snapshot.end = start + index * 30min;
      snapshot.begin = snapshot.end - 5min;
      workspace.write(fmt::format("in/{}.frs", index), encode_snapshot(snapshot));
    }
  }

  static Snapshot::Time now() { return std::chrono::system_clock::now(); }

  // From the original numbered `first` on.
  MergedSnapshots read(const std::vector<std::string>& names, int first = 0) const {
    SnapshotSelection selection{.since = now() - originals[first].end + 10min};
    for (const std::string& name : names) selection.sources.push_back(workspace.path(name));
    return merge_snapshots(selection, [](const std::string&) { return true; });
  }

  void expect_sum_of(const MergedSnapshots& merged, int first, int last) const {
    Snapshot sum;
    for (int index = first; index <= last; ++index) sum.add(Snapshot(originals[index]));
    EXPECT_TRUE(describe_sums(merged.sum) == describe_sums(sum));
    EXPECT_EQ(merged.count, last - first + 1);
    EXPECT_EQ(merged.recorded, (last - first + 1) * 5min);
  }

  Workspace workspace;
  std::vector<Snapshot> originals;
};

TEST_F(MergeTest, CopiesAndLinksCountOnceAndPartialCopiesAreIgnored) {
  workspace.check(R"(
    mkdir -p all/deep/.partial && cp in/1.frs all/deep/copy.frs && ln -s ../in all/host
    ln -s .. all/deep/cycle && head -c 99 in/2.frs | tee all/.2.frs >all/deep/.partial/2.frs)");
  const MergedSnapshots merged = read({"all", "in/3.frs", "in/3.frs"});
  expect_sum_of(merged, 0, 7);
  EXPECT_THAT(merged.problems, IsEmpty());
  EXPECT_EQ(merged.sum.host, "3 hosts");
}

TEST_F(MergeTest, MergedFileEqualsItsInputsAloneOrBesideThem) {
  EXPECT_THAT(workspace.check("forerun merge in -o all.frs"), HasSubstr("Merged 8 snapshots"));
  expect_sum_of(read({"all.frs"}), 0, 7);
  expect_sum_of(read({"all.frs", "in"}), 0, 7);
  EXPECT_EQ(workspace.check("stat -c %A all.frs").substr(7), "---\n");
}

TEST_F(MergeTest, MergesOfMergesAndMergingInPlaceLoseNothing) {
  workspace.check(R"(set -e
    forerun merge in/[0-2].frs -o a.frs --resolution 1d
    forerun merge in/[3-4].frs a.frs -o in/b.frs --resolution 1s
    rm in/[0-4].frs
    forerun merge in -o in/b.frs
    forerun merge in a.frs -o in/b.frs)");
  expect_sum_of(read({"in/b.frs"}), 0, 7);
}

TEST_F(MergeTest, MergedFilesThatShareWholeHoursCombineExactly) {
  workspace.check("forerun merge in/[0-4].frs -o a.frs && forerun merge in/[2-7].frs -o b.frs");
  const MergedSnapshots merged = read({"a.frs", "b.frs"});
  expect_sum_of(merged, 0, 7);
  EXPECT_THAT(merged.problems, IsEmpty());
}

TEST_F(MergeTest, SumsThatOverlapAreNamedUnlessOriginalsMakeUpForThem) {
  workspace.check(R"(forerun merge in/[0-4].frs -o a.frs --resolution 9000d &&
                     forerun merge in/[4-7].frs -o b.frs --resolution 9000d)");
  const MergedSnapshots merged = read({"a.frs", "b.frs"});
  expect_sum_of(merged, 0, 4);
  EXPECT_THAT(merged.problems, ElementsAre(HasSubstr("3 of the snapshots in")));
  EXPECT_EQ(merged.exit_status(), 3);
  expect_sum_of(read({"a.frs", "b.frs", "in/0.frs", "in/1.frs", "in/2.frs", "in/3.frs"}), 0, 7);
}

TEST_F(MergeTest, SinceNeverTakesAnOlderSnapshotFromAMergedFile) {
  workspace.check("forerun merge in -o all.frs");
  expect_sum_of(read({"all.frs"}, 2), 2, 7);
  expect_sum_of(read({"all.frs", "in"}, 3), 3, 7);
  const MergedSnapshots merged = read({"all.frs"}, 3);
  expect_sum_of(merged, 4, 7);
  EXPECT_THAT(merged.notes, ElementsAre(HasSubstr("left out 1 of the snapshots")));
  EXPECT_EQ(merged.exit_status(), 0);
  EXPECT_THAT(workspace.run("forerun merge all.frs --since 1h -o none.frs").output,
              HasSubstr("older than --since"));
}

TEST_F(MergeTest, CorruptCopyDoesNotHideTheGoodOne) {
  workspace.check("head -c -1 in/1.frs >in/0-cut.frs && mkfifo in/pipe.frs");
  const MergedSnapshots merged = read({"in"});
  expect_sum_of(merged, 0, 7);
  EXPECT_THAT(merged.problems, ::testing::UnorderedElementsAre(HasSubstr("0-cut.frs is cut short"),
                                                               HasSubstr("pipe.frs")));
}

TEST_F(MergeTest, SkippedInputShowsInTheStatusAndNeverReplacesAFile) {
  workspace.check("truncate -s 100 in/7.frs");
  const CommandResult result = workspace.run("forerun merge in -o out.frs");
  EXPECT_EQ(result.status, 3);
  EXPECT_THAT(result.output, HasSubstr("skipped: in/7.frs"));
  expect_sum_of(read({"out.frs"}), 0, 6);

  workspace.check("truncate -s -1 out.frs && cp out.frs before");
  EXPECT_EQ(workspace.run("forerun merge in/0.frs out.frs -o out.frs").status, 1);
  workspace.check("cmp out.frs before");
}

TEST_F(MergeTest, RejectsDurationsWithoutAClearUnit) {
  workspace.check("forerun merge in -o all.frs && cp all.frs before");
  for (const char* duration : {"7", "1M", "1h30"}) {
    EXPECT_GE(workspace.run("forerun merge all.frs -o all.frs --since {}", duration).status, 100);
    workspace.check("cmp all.frs before");
  }
}

TEST_F(MergeTest, InPlaceMergeReportsTheDroppedSnapshots) {
  EXPECT_THAT(workspace.check("forerun merge in -o all.frs"), ::testing::Not(HasSubstr("Dropped")));
  const auto since = std::chrono::floor<std::chrono::minutes>(now() - originals[2].end + 10min);
  EXPECT_THAT(workspace.check("forerun merge all.frs in/0.frs -o ./all.frs --since {}h{}m",
                              since.count() / 60, since.count() % 60),
              HasSubstr("Dropped 2 of 8 snapshots (10 min of recording)"));
  expect_sum_of(read({"all.frs"}), 2, 7);
}

TEST_F(MergeTest, ReplacesAnotherSnapshotFileOnlyWithForce) {
  workspace.check("cp in/7.frs old.frs && cp in/7.frs archive && ln -s old.frs link");
  for (const char* output : {"old.frs", "archive", "link"}) {
    const CommandResult result = workspace.run("forerun merge in/[0-3].frs -o {}", output);
    EXPECT_EQ(result.status, 1) << output;
    EXPECT_THAT(result.output, HasSubstr("--force"));
    workspace.check("cmp {} in/7.frs", output);
  }
  workspace.check("forerun merge in/[0-3].frs -o old.frs --force");
  expect_sum_of(read({"old.frs"}), 0, 3);
}

}  // namespace
}  // namespace forerun::testing
