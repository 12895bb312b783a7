#include "daemon/store/snapshot_store.h"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/error.h"
#include "snapshot/encoding.h"
#include "tests/support/shell.h"

namespace forerun {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using ::testing::UnorderedElementsAre;

// `clock_error` is how far the calendar is off.
Snapshot snapshot_of(size_t bytes, std::chrono::hours clock_error = {}) {
  Snapshot snapshot = begin_snapshot();
  snapshot.begin += clock_error;
  snapshot.end = snapshot.begin + 1s;
  snapshot.counters[std::string(bytes, 'x')] = 1;
  return snapshot;
}

void shift_date(const fs::path& file, std::chrono::hours shift) {
  fs::last_write_time(file, fs::last_write_time(file) + shift);
}

// While this lives, writes stop part of the way, as on a full disk.
class FullDisk {
 public:
  FullDisk() {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit small{100, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
  }
  ~FullDisk() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  rlimit before_{};
  sighandler_t handler_ = std::signal(SIGXFSZ, SIG_IGN);
};

// Another process, which saves snapshots as fast as it can until it gets SIGKILL.
class BusyDaemon {
 public:
  explicit BusyDaemon(const fs::path& folder) : pid_(fork()) {
    if (pid_ == 0) save_forever(folder);
    while (store_owner(folder) != pid_ && waitpid(pid_, nullptr, WNOHANG) == 0)
      std::this_thread::sleep_for(1ms);
  }
  ~BusyDaemon() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
  pid_t pid() const { return pid_; }

 private:
  [[noreturn]] static void save_forever(const fs::path& folder) noexcept {
    for (SnapshotStore store(folder);;) store.save(snapshot_of(100'000));
  }

  pid_t pid_;
};

class SnapshotStoreTest : public ::testing::Test {
 protected:
  std::vector<fs::path> files() const {
    return {fs::directory_iterator(folder / "snapshots"), fs::directory_iterator()};
  }

  testing::Workspace workspace;
  fs::path folder = workspace.path("var/store");
};

TEST_F(SnapshotStoreTest, WritesReadOnlyPrivateFilesAndNeverReusesAName) {
  SnapshotStore store(folder);
  const Snapshot snapshot = snapshot_of(10);
  const fs::path first = store.save(snapshot), second = store.save(snapshot);
  EXPECT_THAT(files(), UnorderedElementsAre(first, second));
  EXPECT_EQ(read_file(first), encode_snapshot(snapshot));
  EXPECT_EQ(fs::status(first).permissions() & ~fs::perms::group_read, fs::perms::owner_read);
  EXPECT_EQ(fs::status(folder).permissions() & fs::perms::others_all, fs::perms::none);
  EXPECT_EQ(store.usage().bytes, 2 * fs::file_size(first));
}

TEST_F(SnapshotStoreTest, SizeLimitRemovesTheOldestEvenAfterTheClockStepsBack) {
  const Retention two_files{.max_bytes = 25'000};
  SnapshotStore(folder, two_files).save(snapshot_of(10'000));
  workspace.write("var/store/snapshots/merged.frs", std::string(50'000, 'x'));
  SnapshotStore store(folder, two_files);
  const fs::path second = store.save(snapshot_of(10'000, -1000h));
  shift_date(second, -1000h);
  const fs::path third = store.save(snapshot_of(10'000, -2000h));
  const fs::path foreign = folder / "snapshots/merged.frs";
  EXPECT_THAT(files(), UnorderedElementsAre(second, third, foreign));
  store.set_retention({.max_bytes = 1});
  EXPECT_THAT(files(), UnorderedElementsAre(third, foreign));
}

TEST_F(SnapshotStoreTest, AgeLimitRemovesWhatIsOld) {
  SnapshotStore store(folder, {.max_age = 10ms});
  store.save(snapshot_of(10));
  std::this_thread::sleep_for(30ms);
  const fs::path newest = store.save(snapshot_of(10));
  EXPECT_THAT(files(), UnorderedElementsAre(newest));
}

TEST_F(SnapshotStoreTest, NoClockStepMakesSnapshotsExpire) {
  for (const std::chrono::hours step : {10'000h, -10'000h})
    shift_date(SnapshotStore(folder).save(snapshot_of(10, step)), step);
  SnapshotStore(folder).save(snapshot_of(10));
  EXPECT_EQ(files().size(), 3);
}

TEST_F(SnapshotStoreTest, AFileFromALongerRunningStoreMakesNothingExpire) {
  SnapshotStore(folder).save(snapshot_of(10));
  workspace.write("var/store/snapshots/other-t99999999999.frs", "");
  SnapshotStore(folder).save(snapshot_of(10));
  EXPECT_EQ(files().size(), 3);
}

TEST_F(SnapshotStoreTest, FullDiskKeepsOldFilesAndWritesTheNewOnesLater) {
  SnapshotStore store(folder);
  const fs::path first = store.save(snapshot_of(1000));
  EXPECT_THAT([&] { (FullDisk(), store.save(snapshot_of(1000))); },
              ThrowsMessage<Error>(HasSubstr("cannot write")));
  EXPECT_THAT(files(), UnorderedElementsAre(first));
  EXPECT_EQ(store.usage().waiting, 1);
  store.save(snapshot_of(1000));
  EXPECT_EQ(files().size(), 3);
  EXPECT_EQ(store.usage().waiting, 0);
}

TEST_F(SnapshotStoreTest, FullDiskDoesNotFillMemoryAndCountsWhatIsDropped) {
  SnapshotStore store(folder);
  for (int round = 0; round < 20; ++round)
    EXPECT_THROW((FullDisk(), store.save(snapshot_of(1 << 20))), Error);
  EXPECT_LE(store.usage().waiting, 8);
  EXPECT_EQ(store.usage().waiting + store.usage().dropped, 20);
}

TEST_F(SnapshotStoreTest, SecondDaemonIsRefusedAndTouchesNothing) {
  const BusyDaemon first(folder);
  while (!fs::exists(folder / "snapshots") || files().empty()) std::this_thread::sleep_for(1ms);
  workspace.write("var/store/.forerun-00000000.tmp", "being written");
  EXPECT_THAT([&] { SnapshotStore second(folder); },
              ThrowsMessage<Error>(HasSubstr(fmt::format("(process {})", first.pid()))));
  EXPECT_TRUE(fs::exists(folder / ".forerun-00000000.tmp"));
}

TEST_F(SnapshotStoreTest, KillAtAnyMomentLeavesOnlyWholeFiles) {
  size_t count = 0;
  for (int round = 0; round < 20; ++round) {
    BusyDaemon(this->folder), std::this_thread::sleep_for(round * 300us);
    EXPECT_EQ(store_owner(folder), std::nullopt);
    workspace.check("mkdir -p var/store/snapshots && touch var/store/snapshots/.forerun-0.tmp");
    const SnapshotStore store(folder);
    EXPECT_EQ(files().size(), store.usage().snapshots);
    EXPECT_GE(files().size(), count);
    count = files().size();
  }
  for (const fs::path& file : files())
    EXPECT_NO_THROW(decode_snapshot(as_bytes(read_file(file)), file, [](auto&) { return true; }));
}

}  // namespace
}  // namespace forerun
