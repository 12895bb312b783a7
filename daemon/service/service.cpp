#include "daemon/service/service.h"

#include <poll.h>
#include <unistd.h>

#include <csignal>

#include "base/overwrite_guard.h"
#include "base/text.h"
#include "daemon/capture/host.h"
#include "daemon/process_usage.h"
#include "daemon/service/store_files.h"

namespace forerun {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr Seconds kTick{2};
constexpr Seconds kStatusPeriod{10};
// Looked at only when records have woken the daemon anyway.
constexpr Seconds kMemoryPeriod{0.25};
// Its reader, such as node_exporter, runs as a user of its own.
constexpr mode_t kSharedMetricsMode = 0644;

SignalChannel watch_signals() {
  std::signal(SIGHUP, SIG_DFL);  // It means "reload" even under nohup.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return SignalChannel{SIGINT, SIGTERM, SIGHUP, SIGUSR1};
}

Settings checked_settings(const SettingsSource& source) {
  const OverwriteGuard overwrite_guard;
  Settings settings = source.read();
  if (settings.metrics_file) check_overwrite(*settings.metrics_file);
  check_selection(settings.cgroups);
  require_usable_host();
  return settings;
}

bool is_deleted_state_directory(const std::filesystem::path& store) {
  const char* const variable = std::getenv("STATE_DIRECTORY");
  for (std::string_view paths = variable != nullptr ? variable : ""; !paths.empty();) {
    const std::filesystem::path directory = take_until(paths, ":");
    const std::filesystem::path relative_store = store.lexically_relative(directory);
    if (relative_store.empty() || *relative_store.begin() == "..") continue;
    // Deleting it also detaches the unit's writable mount, even if a new directory replaces it.
    if (access(directory.c_str(), W_OK) != 0) return true;
  }
  return false;
}

std::optional<HeapOptions> heap_options_of(const Settings& settings) {
  if (!settings.profiles_heap) return std::nullopt;
  return HeapOptions{.overhead_budget = settings.heap_share,
                     .min_pause = std::chrono::minutes(1),
                     .max_live_objects = 1 << 16};
}

}  // namespace

Service::Clock::time_point Service::Timer::due(Seconds period) const {
  return last + std::chrono::ceil<Clock::duration>(period);
}

bool Service::Timer::take_if_due(Seconds period) {
  const Clock::time_point now = Clock::now();
  if (now < due(period)) return false;
  last = now - due(period) < period / 2 ? due(period) : now;  // Lateness does not add up.
  return true;
}

Service::Service(SettingsSource source)
    : signals_(watch_signals()),
      source_(std::move(source)),
      settings_(checked_settings(source_)),
      store_(settings_.store, settings_.retention),
      first_plan_(plan_sampling(settings_.sampling, inspect_pmu())),
      sampler_(first_plan_.method, memory_.ring_bytes(), settings_.profiles_heap),
      recorder_(sampler_, first_plan_,
                {.loads_whole_files = false,
                 .parser_limits = memory_.parser_limits(),
                 .heap = heap_options_of(settings_)}),
      ledger_(settings_.store / kLedgerFile),
      tick_(std::min<Seconds>(kTick, watchdog_period().value_or(std::chrono::hours(1)))) {
  if (const auto warning = throttling_warning(settings_.sampling.frequency_hz))
    problems_.add(*warning);
  memory_.note_snapshot();
  select_targets();
  sampling_.emplace(settings_, sampler_, recorder_);
}

int Service::run() {
  publish_status(true);
  log_info("sampling {} into {}. Branch source: {}.", describe_selection(gather_status()),
           settings_.store.string(), describe(first_plan_.method));
  notify_ready();
  bool is_whole = true;
  try {
    serve_until_stopped();
  } catch (const std::exception& error) {
    write_log_line(LOG_ERR, fmt::format("stopping after an error: {}", error.what()));
    is_whole = false;
  }
  notify_stopping();
  sampling_->stop(profiles_.cpu_time());
  is_whole &= save(recorder_.finish());
  publish_status(false);
  log_info("stopped after {} samples", recorder_.statistics().samples);
  return is_whole ? 0 : 1;
}

void Service::serve_until_stopped() {
  while (take_signals()) {
    const bool is_busy = sampling_->serve();
    if (tick_timer_.take_if_due(tick_)) {
      restore_store();
      keep_budgets();
    }
    if (snapshot_timer_.take_if_due(settings_.interval)) write_snapshot();
    if (memory_timer_.take_if_due(kMemoryPeriod) && memory_.needs_snapshot(sampler_, recorder_)) {
      ++early_snapshots_;
      write_snapshot();
    }
    if (profiles_.advance()) {
      do_chore([this] { ledger_.save(); });
      publish_status(true);
    }
    if (status_timer_.take_if_due(kStatusPeriod)) publish_status(true);
    if (!is_busy) wait_for_work();
  }
}

void Service::wait_for_work() {
  const Clock::time_point due =
      std::min(tick_timer_.due(tick_), snapshot_timer_.due(settings_.interval));
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(due - Clock::now());
  pollfd wakeups[] = {
      {signals_.fd(), POLLIN}, {sampler_.urgent_records_fd(), POLLIN}, {profiles_.fd(), POLLIN}};
  poll(wakeups, std::size(wakeups), std::max<int>(left.count(), 0));
}

// Returns whether to go on.
bool Service::take_signals() {
  while (const auto signal = signals_.take()) {
    if (signal->ssi_signo == SIGHUP) {
      reload();
    } else if (signal->ssi_signo == SIGUSR1) {
      sampling_->serve();
      write_snapshot();
    } else {
      return false;
    }
  }
  return true;
}

void Service::restore_store() {
  try {
    store_.restore();
  } catch (const Error& error) {
    // The unit cannot write to the parent of its state directory. systemd recreates it at a
    // restart.
    if (is_deleted_state_directory(settings_.store))
      fail("the store {} was deleted; exiting so that systemd recreates it",
           settings_.store.string());
    problems_.add(error.what());
    return;
  }
  if (std::error_code ignored; !std::filesystem::exists(settings_.store / kStatusFile, ignored))
    publish_status(true);
}

void Service::note_recreated_store() {
  if (!store_.take_recreated_flag()) return;
  ledger_.accounts().clear();  // It counted the deleted snapshots.
  problems_.add_anew(
      fmt::format("the store {} was deleted, and has been recreated", settings_.store.string()));
}

void Service::keep_budgets() {
  try {
    sampling_->adjust(profiles_.cpu_time(), tick_);
  } catch (const std::runtime_error& error) {
    problems_.add(error.what());
  }
  do_chore([this] {
    recorder_.release_cold_files();
    for (const std::string& problem : recorder_.take_problems()) problems_.add(problem);
    if (sampling_->budget().may_build_profile()) profiles_.start_next();
  });
  notify_alive(fmt::format("{} Hz, {} samples, {:.2f}% of the host's CPU",
                           sampling_->budget().frequency_hz(), recorder_.statistics().samples,
                           100 * sampling_->recent_share()));
}

void Service::select_targets() {
  recorder_.select_executables(settings_.executables);
  if (recorder_.heap() != nullptr) recorder_.heap()->follow_cgroups(settings_.cgroups);
}

void Service::reload() {
  notify_reloading();
  try {
    Settings next = checked_settings(source_);
    if (next.store != settings_.store || next.sampling.source != settings_.sampling.source)
      problems_.add_anew("a change of `store` or `branches` waits for the next restart");
    if (next.profiles_heap != settings_.profiles_heap || next.heap_share != settings_.heap_share)
      problems_.add_anew("a change of `heap` or `heap-budget` waits for the next restart");
    next.store = settings_.store;
    next.sampling.source = settings_.sampling.source;
    recorder_.serve(false);  // What waits was taken under the old selection.
    const bool selects_others =
        next.cgroups != settings_.cgroups || next.executables != settings_.executables;
    settings_ = std::move(next);
    if (selects_others) select_targets();
    do_chore([this] { store_.set_retention(settings_.retention); });
    keep_budgets();
    log_info("reloaded the settings; sampling {}", describe_selection(gather_status()));
  } catch (const std::runtime_error& error) {
    problems_.add_anew(fmt::format("keeping the old settings: {}", error.what()));
  }
  publish_status(true);
  notify_ready();
}

void Service::write_snapshot() {
  do_chore([this] {
    save(recorder_.take_snapshot());
    recorder_.release_caches(memory_.parser_limits());
    memory_.note_snapshot();
    if (sampling_->budget().may_build_profile()) profiles_.start_next();
  });
  publish_status(true);
}

bool Service::save(const Snapshot& snapshot) {
  bool is_saved = false;
  try {
    store_.save(snapshot);
    last_snapshot_ = snapshot.end;
    is_saved = true;
  } catch (const std::runtime_error& error) {
    problems_.add_anew(error.what());
  }
  note_recreated_store();
  ledger_.add(snapshot, settings_.profile_window);
  if (!is_saved) return false;
  try {
    ledger_.save();
  } catch (const Error& error) {
    problems_.add(error.what());
  }
  return true;
}

void Service::publish_status(bool is_running) {
  Status status;
  bool has_store = false;  // Another daemon may have locked a deleted one.
  do_chore([&] {
    store_.restore();
    note_recreated_store();
    has_store = true;
  });
  do_chore([&] {
    status = gather_status();
    status.running = is_running;
    if (has_store) replace_file(settings_.store / kStatusFile, to_json_text(status));
  });
  if (!has_store && !settings_.metrics_file) return;
  do_chore([&] {
    replace_file(settings_.metrics_file.value_or(settings_.store / kMetricsFile),
                 to_metrics(status), settings_.metrics_file ? kSharedMetricsMode : kStoreFileMode);
  });
}

void Service::do_chore(const std::function<void()>& work) {
  const std::chrono::nanoseconds before = cpu_time_of(getpid());
  try {
    work();
  } catch (const std::runtime_error& error) {
    problems_.add(error.what());
  }
  sampling_->note_chore(cpu_time_of(getpid()) - before);
}

}  // namespace forerun
