#include "daemon/service/rolling_profiles.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "daemon/commands/snapshot_sources.h"
#include "daemon/service/store_files.h"
#include "symbolize/debug_file.h"

namespace forerun {
namespace {

namespace fs = std::filesystem;

// With fewer, a profile would mostly say that hot code is cold.
constexpr uint64_t kMinSamples = 100;
constexpr size_t kMaxProblemBytes = 300;
constexpr mode_t kFolderMode = 0750;
constexpr int64_t kSecondsBetweenSearches = 3600;
constexpr size_t kMaxSearchesAtOnce = 2;
constexpr SandboxLimits kSearchLimits{.cpu_time = std::chrono::seconds(1),
                                      .wall_time = std::chrono::seconds(5),
                                      .memory_bytes = 10'000'000,
                                      .may_open_files = true};
constexpr uint64_t kMaxProfileBytes = 256 << 20;
constexpr int kNiceness = 10;
// The sandbox's limit also counts memory that is only reserved, and debug info needs room too.
constexpr uint64_t kBytesPerRow = 2000;

// By the time of writing, which spares reading the rest of the store. The window ends with the
// newest, so that it is not empty just after the clock has stepped forward.
std::vector<fs::path> recent_files(const fs::path& folder, std::chrono::duration<double> window) {
  std::multimap<fs::file_time_type, fs::path> by_time;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    std::error_code gone;
    const fs::file_time_type written = entry.last_write_time(gone);
    if (!gone && entry.path().extension() == ".frs") by_time.emplace(written, entry.path());
  }
  if (by_time.empty()) fail("there is no snapshot");
  const auto end = std::min(fs::file_time_type::clock::now(), by_time.rbegin()->first);
  std::erase_if(by_time, [&](const auto& file) { return end - file.first > window; });
  return by_time | std::views::values | std::ranges::to<std::vector>();
}

// Parallel work takes a thread, with its memory, for each CPU that it may use.
void run_on_one_cpu(const std::function<void()>& work) {
  cpu_set_t all, one;
  sched_getaffinity(0, sizeof all, &all);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  work();
  sched_setaffinity(0, sizeof all, &all);
}

// Runs in the sandbox's child before it drops its privileges: only the daemon may read the store.
Snapshot read_recent_samples(const Settings& settings, const std::string& build_id) {
  setpriority(PRIO_PROCESS, 0, kNiceness);
  Snapshot snapshot;
  run_on_one_cpu([&] {
    snapshot = merge_snapshots(
                   {.sources = recent_files(settings.store / "snapshots", settings.profile_window),
                    .row_limit = {settings.profile_memory_bytes / kBytesPerRow}},
                   [&](const std::string& id) { return id == build_id; })
                   .sum;
  });
  if (snapshot.binaries[build_id].by_method.empty()) fail("no recent snapshot has its samples");
  return snapshot;
}

// The build id keeps builds of one name apart. The target chose the rest.
std::string profile_name(const CodeFile& file) {
  std::string name = fs::path(file.path()).filename();
  const auto is_odd = [](unsigned char letter) {
    return std::isalnum(letter) == 0 && !std::string_view("_-+.").contains(letter);
  };
  std::ranges::replace_if(name, is_odd, '_');
  if (name.starts_with('.') || name.starts_with('-')) name.front() = '_';
  return fmt::format("{:.100}-{:.16}.prof", name, file.build_id());
}

// The paths in a container's binary mean nothing on the host.
bool has_debug_file(const CodeFile& file, const FileDescriptor& opened) {
  const auto search = [&](const FileDescriptor& passed) {
    return find_debug_file(ElfFile(passed, file.path()), file.path()) ? "found" : "";
  };
  try {
    return file.is_at_path() && !run_in_sandbox(kSearchLimits, opened, search).empty();
  } catch (const Error&) {
    return false;
  }
}

// Few stripped binaries have a debug file, so the search is not repeated at each snapshot.
bool may_have_profile(const CodeFile& file, const BinaryAccount& account, int64_t now) {
  return file.summary().invites_profile || !account.profile.empty() ||
         std::abs(now - account.profile_time) > kSecondsBetweenSearches;
}

fs::file_time_type oldest_file_time(const fs::path& folder) {
  fs::file_time_type oldest = fs::file_time_type::max();
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (const auto written = entry.last_write_time(error); !error)
      oldest = std::min(oldest, written);
  }
  return oldest;
}

}  // namespace

void RollingProfiles::start_next() {
  if (job_ || !settings_.writes_profiles) return;
  const int64_t now = unix_seconds(std::chrono::system_clock::now());
  std::vector<std::tuple<int64_t, int64_t, const CodeFile*>> waiting;
  for (const auto& [build_id, account] : ledger_.accounts()) {
    const CodeFile* file = account.has_new_samples ? files_.file_of(build_id) : nullptr;
    if (file != nullptr && account.samples() >= kMinSamples &&
        may_have_profile(*file, account, now)) {
      waiting.emplace_back(account.profile_time, -account.samples(), file);
    }
  }
  std::ranges::sort(waiting);
  size_t searches = 0;
  for (const auto& [last_time, rank, file] : waiting) {
    const bool needs_debug_file = !file->summary().invites_profile;
    if (needs_debug_file && ++searches > kMaxSearchesAtOnce) continue;
    BinaryAccount& account = ledger_.accounts().at(file->build_id());
    account.has_new_samples = false;
    const FileDescriptor opened = file->open_again();
    if (!opened) continue;  // It ran in a container, or was replaced, and has stopped.
    account.profile_time = now;
    if (!needs_debug_file || has_debug_file(*file, opened)) return start_job(*file, opened);
  }
}

void RollingProfiles::start_job(const CodeFile& file, const FileDescriptor& opened) {
  build_id_ = file.build_id();
  file_name_ = profile_name(file);
  const fs::path folder = settings_.store / kProfileFolder;
  mkdir(folder.c_str(), kFolderMode);
  // The paths in a container's binary, to its debug files, mean nothing on the host.
  const SandboxLimits limits{.cpu_time = std::chrono::minutes(2),
                             .wall_time = std::chrono::minutes(30),
                             .memory_bytes = settings_.profile_memory_bytes,
                             .answer_bytes = ProfileJob::kPieceBytes,
                             .may_open_files = file.is_at_path()};
  Snapshot snapshot;  // Only the child fills its copy.
  const auto build_profile = [&](const Binary& binary) {
    ProfileReport report;
    return build_sample_profile(binary, snapshot.binaries[build_id_], snapshot.counters, 1, report);
  };
  try {
    // The file name has the build id, so a partial profile replaces only one of the same build.
    job_.emplace(opened, file.path(),
                 ProfileJob::Output{folder / file_name_, kStoreFileMode, kMaxProfileBytes, true},
                 limits, build_profile,
                 [&] { snapshot = read_recent_samples(settings_, build_id_); });
  } catch (const Error& error) {
    end_job(error.what());
  }
}

bool RollingProfiles::advance() {
  try {
    if (!job_ || !job_->advance()) return false;
    end_job(job_->get_summary().failure.transform(
                [](const ProfileFailure& failure) { return "it " + failure.cause; }),
            job_->is_written());
  } catch (const Error& error) {
    end_job(error.what());
  }
  return true;
}

std::chrono::nanoseconds RollingProfiles::cpu_time() const {
  return earlier_cpu_time_ + (job_ ? job_->cpu_time() : std::chrono::nanoseconds());
}

void RollingProfiles::end_job(const std::optional<std::string>& problem, bool is_written) {
  if (const auto found = ledger_.accounts().find(build_id_); found != ledger_.accounts().end()) {
    BinaryAccount& account = found->second;
    account.profile_problem = problem.value_or("").substr(0, kMaxProblemBytes);
    if (problem) {
      problems_.add(fmt::format("{} profile of {}: {}", is_written ? "partial" : "no new",
                                account.path, account.profile_problem));
    }
    if (is_written) {
      account.profile = file_name_;
      account.samples_wanted = job_->get_summary().required_samples;
    }
  }
  earlier_cpu_time_ = cpu_time();
  job_.reset();
  if (is_written) remove_old_profiles();
}

// By the limits that hold for snapshots. The newest always stays. A clock step expires no snapshot,
// and so no profile either.
void RollingProfiles::remove_old_profiles() {
  std::vector<std::tuple<fs::file_time_type, uint64_t, fs::path>> profiles;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(settings_.store / kProfileFolder, ignored)) {
    if (entry.path().extension() == ".prof" && entry.is_regular_file(ignored))
      profiles.emplace_back(entry.last_write_time(ignored), entry.file_size(ignored), entry.path());
  }
  std::ranges::sort(profiles, std::greater());
  const fs::file_time_type oldest_snapshot = oldest_file_time(settings_.store / "snapshots");
  uint64_t total = 0;
  for (const auto& [written, bytes, path] : profiles) {
    total += bytes;
    const bool is_old = written < oldest_snapshot &&
                        std::get<0>(profiles.front()) - written > settings_.retention.max_age;
    if (path.filename() == file_name_ || (!is_old && total <= settings_.retention.max_bytes))
      continue;
    fs::remove(path, ignored);
    for (auto& [build_id, account] : ledger_.accounts()) {
      if (account.profile == path.filename()) account.profile.clear();
    }
  }
}

}  // namespace forerun
