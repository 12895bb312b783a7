#pragma once

#include <chrono>

#include "daemon/capture/recorder.h"
#include "daemon/service/binary_ledger.h"
#include "daemon/service/journal.h"
#include "daemon/service/memory_budget.h"
#include "daemon/service/paced_sampling.h"
#include "daemon/service/rolling_profiles.h"
#include "daemon/service/settings.h"
#include "daemon/service/status.h"
#include "daemon/signal_channel.h"
#include "daemon/store/snapshot_store.h"

namespace forerun {

// The daemon. It has one thread, which sandboxes need in order to fork, apart from those that only
// place and remove heap probes.
class Service {
 public:
  // Starts sampling. Throws if it cannot.
  explicit Service(SettingsSource source);

  // Serves until a signal says to stop. Returns the exit status.
  int run();

 private:
  using Clock = std::chrono::steady_clock;

  // Something that is due once per period, by a clock that cannot be set.
  struct Timer {
    Clock::time_point last = Clock::now();

    Clock::time_point due(std::chrono::duration<double> period) const;
    bool take_if_due(std::chrono::duration<double> period);
  };

  void serve_until_stopped();
  void wait_for_work();
  bool take_signals();
  void restore_store();
  void note_recreated_store();
  void keep_budgets();
  void select_targets();
  void reload();
  void write_snapshot();
  bool save(const Snapshot& snapshot);
  void publish_status(bool is_running);
  Status gather_status() const;
  std::vector<BinaryStatus> gather_binaries() const;
  // For work whose cost does not depend on the rate, and whose failure must not end the daemon.
  void do_chore(const std::function<void()>& work);

  SignalChannel signals_;  // First, so that no signal ends a slow start.
  const SettingsSource source_;
  Settings settings_;
  SnapshotStore store_;
  MemoryBudget memory_{settings_};
  const SamplingPlan first_plan_;
  Sampler sampler_;
  Recorder recorder_;
  std::optional<PacedSampling> sampling_;
  ProblemLog problems_;
  BinaryLedger ledger_;
  RollingProfiles profiles_{settings_, recorder_.files(), ledger_, problems_};

  std::chrono::duration<double> tick_;
  Timer tick_timer_;
  Timer memory_timer_;
  Timer status_timer_;
  Timer snapshot_timer_;
  const Snapshot::Time started_ = std::chrono::system_clock::now();
  Snapshot::Time last_snapshot_;
  uint64_t early_snapshots_ = 0;
};

}  // namespace forerun
