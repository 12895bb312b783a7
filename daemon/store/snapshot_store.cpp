#include "daemon/store/snapshot_store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/input_files.h"
#include "base/text.h"
#include "snapshot/encoding.h"

namespace forerun {
namespace {

namespace fs = std::filesystem;

// A snapshot says what ran on the host, which is not for every user to read.
constexpr mode_t kFolderMode = 0750;
constexpr mode_t kLockMode = 0640;
constexpr mode_t kSnapshotMode = 0440;
constexpr size_t kMaxWaitingBytes = 8 << 20;
constexpr std::string_view kLockName = "lock";
constexpr std::string_view kTickMark = "-t";

struct StoredFile {
  std::chrono::milliseconds tick;
  fs::path path;
  uint64_t bytes;
  std::chrono::system_clock::time_point written;
};

void sync_folder(const fs::path& folder) {
  if (fsync(open_for_reading(folder).get()) != 0) fail_errno("cannot write {}", folder.string());
}

void make_folder(const fs::path& folder) {
  if (mkdir(folder.c_str(), kFolderMode) == 0) {
    sync_folder(folder / "..");
  } else if (errno != EEXIST) {
    fail_errno("cannot create the store's folder {}", folder.string());
  }
}

std::optional<pid_t> lock_holder(const FileDescriptor& file, flock lock = {}) {
  lock.l_type = F_WRLCK;
  if (fcntl(file.get(), F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) return std::nullopt;
  return lock.l_pid;
}

// Deleting the store deletes its lock file, so a daemon also read-locks one byte of the parent
// directory, at an offset derived from the store's name.
struct ParentLock {
  FileDescriptor directory;  // Invalid if the parent is missing or unreadable.
  flock range;
};

ParentLock open_parent_lock(const fs::path& store) {
  const fs::path path = (resolve_path(store) / "").parent_path();
  const std::string name = path.filename();
  return {FileDescriptor(open(path.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)),
          {.l_type = F_RDLCK,
           .l_start = static_cast<off_t>(XXH3_64bits(name.data(), name.size()) >> 2),
           .l_len = 1}};
}

// Any user who can read the parent can lock it, so only those who could also own the store count.
std::optional<pid_t> find_parent_lock_holder(const fs::path& store) {
  const ParentLock lock = open_parent_lock(store);
  const std::optional<pid_t> holder = lock_holder(lock.directory, lock.range);
  struct stat process{}, directory{};
  if (!holder || stat(fmt::format("/proc/{}", *holder).c_str(), &process) != 0 ||
      fstat(lock.directory.get(), &directory) != 0)
    return std::nullopt;
  const uid_t user = process.st_uid;
  return user == 0 || user == geteuid() || user == directory.st_uid ? holder : std::nullopt;
}

// Closing any descriptor of the parent, as make_folder() may, releases this lock.
FileDescriptor lock_parent(const fs::path& store) {
  ParentLock lock = open_parent_lock(store);
  fcntl(lock.directory.get(), F_SETLK, &lock.range);
  return std::move(lock.directory);
}

[[noreturn]] void throw_store_in_use(const fs::path& store, pid_t owner) {
  fail("another daemon{} is using the store {}. Stop it, or choose another folder with --store.",
       owner > 0 ? fmt::format(" (process {})", owner) : "", store.string());
}

// A record lock, because a child that outlives a killed daemon would keep holding an flock().
FileDescriptor claim(const fs::path& folder) {
  if (const std::optional<pid_t> owner = find_parent_lock_holder(folder))
    throw_store_in_use(folder, *owner);
  std::error_code ignored;  // make_folder() reports any real problem.
  fs::create_directories((folder / "").parent_path().parent_path(), ignored);
  make_folder(folder);
  FileDescriptor file(
      open((folder / kLockName).c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, kLockMode));
  if (!file) fail_errno("cannot write to the store {}", folder.string());
  const flock lock{.l_type = F_WRLCK};
  if (fcntl(file.get(), F_SETLK, &lock) == 0) return file;
  if (errno != EAGAIN && errno != EACCES) fail_errno("cannot lock the store {}", folder.string());
  throw_store_in_use(folder, lock_holder(file).value_or(0));
}

// It must not open `path`: closing that descriptor would release the lock.
bool is_open_at(const FileDescriptor& file, const fs::path& path) {
  struct stat opened{}, named{};
  return fstat(file.get(), &opened) == 0 && lstat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

void remove_partial_files(const fs::path& folder) {
  for (const fs::directory_entry& entry :
       fs::recursive_directory_iterator(folder, fs::directory_options::skip_permission_denied)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(".forerun-") && name.ends_with(".tmp")) unlink(entry.path().c_str());
  }
}

// The oldest first. Files that a store did not name are not its to count or delete.
std::vector<StoredFile> stored_files(const fs::path& folder) {
  std::vector<StoredFile> files;
  std::error_code ignored;  // A folder that is gone holds nothing.
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const std::string stem = entry.path().stem();
    const size_t mark = stem.rfind(kTickMark);
    if (entry.path().extension() != ".frs" || mark == std::string::npos) continue;
    const auto tick = parse_number<int64_t>(stem.substr(mark + kTickMark.size()));
    struct stat status{};
    if (tick && lstat(entry.path().c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
      files.push_back({std::chrono::milliseconds(*tick), entry.path(),
                       static_cast<uint64_t>(status.st_size),
                       std::chrono::system_clock::from_time_t(status.st_mtime)});
    }
  }
  std::ranges::sort(files, {}, &StoredFile::tick);
  return files;
}

}  // namespace

SnapshotStore::SnapshotStore(const fs::path& folder, Retention retention)
    : folder_(folder),
      snapshots_(folder / "snapshots"),
      lock_(claim(folder)),
      parent_lock_(lock_parent(folder)) {
  make_folder(snapshots_);
  remove_partial_files(folder_);
  if (const auto files = stored_files(snapshots_); !files.empty()) last_tick_ = files.back().tick;
  set_retention(retention);
}

void SnapshotStore::restore() {
  if (!is_open_at(lock_, folder_ / kLockName)) {
    parent_lock_ = {};
    lock_ = claim(folder_);
    parent_lock_ = lock_parent(folder_);
    if (std::error_code ignored; !fs::exists(snapshots_, ignored)) was_recreated_ = true;
  }
  // Someone may also have moved `snapshots_` away to collect the files.
  if (std::error_code ignored; !fs::is_directory(snapshots_, ignored)) {
    make_folder(snapshots_);
    usage_.snapshots = usage_.bytes = 0;
  }
}

fs::path SnapshotStore::save(const Snapshot& snapshot) {
  fs::path path =
      snapshots_ / fmt::format("{}{}{}.frs", fs::path(file_name_of(snapshot)).stem().string(),
                               kTickMark, next_tick().count());
  waiting_.push_back({path, encode_snapshot(snapshot)});
  try {
    write_waiting();
  } catch (const Error&) {
    limit_waiting();
    apply_retention();
    throw;
  }
  apply_retention();
  return path;
}

void SnapshotStore::set_retention(Retention retention) {
  retention_ = retention;
  apply_retention();
}

SnapshotStore::Tick SnapshotStore::next_tick() {
  const auto now = std::chrono::steady_clock::now();
  const auto elapsed = std::chrono::floor<Tick>(now - std::exchange(last_tick_time_, now));
  return last_tick_ += std::max(elapsed, Tick(1));
}

void SnapshotStore::write_waiting() {
  restore();
  for (; !waiting_.empty(); waiting_.pop_front()) {
    write_file(waiting_.front().path, waiting_.front().bytes, kSnapshotMode);
    sync_folder(snapshots_);
  }
}

void SnapshotStore::limit_waiting() {
  size_t bytes = 0;
  for (const Unwritten& snapshot : waiting_) bytes += snapshot.bytes.capacity();
  for (; bytes > kMaxWaitingBytes; waiting_.pop_front()) {
    bytes -= waiting_.front().bytes.capacity();
    ++usage_.dropped;
  }
}

// Ages count back from the newest file, so nothing expires while nothing can be written. The
// calendar must agree, since a file copied here from another store carries that store's tick.
void SnapshotStore::apply_retention() {
  const std::vector<StoredFile> files = stored_files(snapshots_);
  usage_ = {.snapshots = files.size(), .waiting = waiting_.size(), .dropped = usage_.dropped};
  for (const StoredFile& file : files) usage_.bytes += file.bytes;
  const auto now = std::chrono::system_clock::now();
  for (const StoredFile& file : files) {
    if (&file == &files.back()) break;
    const bool has_expired = files.back().tick - file.tick > retention_.max_age &&
                             std::chrono::abs(now - file.written) > retention_.max_age;
    if ((has_expired || usage_.bytes > retention_.max_bytes) && unlink(file.path.c_str()) == 0) {
      --usage_.snapshots;
      usage_.bytes -= file.bytes;
    }
  }
}

std::optional<pid_t> store_owner(const fs::path& folder) {
  return lock_holder(FileDescriptor(open((folder / kLockName).c_str(), O_RDONLY | O_CLOEXEC)))
      .or_else([&] { return find_parent_lock_holder(folder); });
}

}  // namespace forerun
