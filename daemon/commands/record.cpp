#include "daemon/commands/record.h"

#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "base/tell.h"
#include "daemon/capture/attachment.h"
#include "daemon/capture/child_process.h"
#include "daemon/capture/cpu_events.h"
#include "daemon/capture/host.h"
#include "daemon/capture/process_attachment.h"
#include "daemon/capture/process_tree.h"
#include "daemon/commands/profile_advice.h"
#include "daemon/commands/record_output.h"
#include "daemon/signal_channel.h"

namespace forerun {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds kDrainInterval{100};
constexpr std::chrono::seconds kHotplugInterval{2};

// Becomes readable when the process exits.
FileDescriptor watch_process(pid_t pid) {
  FileDescriptor process = open_pidfd(pid);
  if (process) return process;
  if (errno == ESRCH) fail("there is no process {}. `pgrep NAME` finds a program's PID.", pid);
  if (errno == EINVAL || errno == ENOENT)
    fail("{} is a thread, not a process: give the PID that `ps` shows", pid);
  fail_errno("cannot watch process {}", pid);
}

// The daemon waits for what is not there yet. Someone who records now has more likely mistyped.
void require_running(const CgroupSelection& selection) {
  for (const std::filesystem::path& folder : selection.folders) {
    if (!is_cgroup(folder)) fail_as_no_cgroup(folder);
  }
  for (const std::string& unit : selection.units) {
    if (find_cgroups({selection.folders, {unit}}).empty())
      fail("no running unit matches {}. `systemctl list-units` shows them.", unit);
  }
}

// Among a target's many runnable threads, the recorder and its parser would wait seconds for their
// turns, and traces would end at code that is not lifted. Without the privilege, this does nothing.
class RaisedPriority {
 public:
  RaisedPriority() { setpriority(PRIO_PROCESS, 0, usual_ - kSteps); }
  RaisedPriority(const RaisedPriority&) = delete;
  RaisedPriority& operator=(const RaisedPriority&) = delete;
  ~RaisedPriority() { setpriority(PRIO_PROCESS, 0, usual_); }

 private:
  static constexpr int kSteps = 20;
  int usual_ = getpriority(PRIO_PROCESS, 0);
};

// Shorter traces keep the target within 5% of its speed at 1 kHz. Heap verdicts need the long ones.
SamplingRequest sampling_for(const RecordOptions& options) {
  SamplingRequest request = options.sampling;
  if (!options.profiles_heap) request.instructions_per_trace /= 2;
  return request;
}

void follow_running(HeapRecorder& heap, const RecordOptions& options) {
  if (options.pid) {
    heap.follow_process(*options.pid);
  } else {
    heap.follow_cgroups(options.cgroups);
  }
  tell("Watching allocations from now on.\n");
}

// One line on a terminal, redrawn in place.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (is_shown_) std::fputs("\r\033[K", stderr);
  }

  void show(Clock::duration elapsed, const Statistics& statistics) {
    if (!is_shown_ || elapsed < next_) return;
    next_ = elapsed + std::chrono::milliseconds(250);
    // The cursor goes back to the start, so that the target's own output replaces the line.
    tell("\033[KRecording: {}, {} samples. Ctrl-C stops and keeps them.\r",
         describe_duration(elapsed), statistics.samples);
  }

 private:
  bool is_shown_ = isatty(STDERR_FILENO) != 0;
  Clock::duration next_{};
};

// A signal from the terminal has reached the command already; one sent to forerun alone has not.
void forward_signals(SignalChannel& signals, const std::optional<ChildProcess>& child) {
  while (const auto signal = signals.take()) {
    if (child && signal->ssi_code != SI_KERNEL)
      child->send_signal(static_cast<int>(signal->ssi_signo));
  }
}

// The events on the target, which is a process tree or else cgroups. They close with this object.
class TargetEvents {
 public:
  TargetEvents(const Sampler& sampler, const SamplingPlan& plan, const RecordOptions& options,
               std::optional<ChildProcess>& child)
      : plan_(plan), cgroups_(options.cgroups), child_(child), cpus_(sampler) {
    if (const std::optional<pid_t> root = child ? child->pid() : options.pid) {
      process_ = watch_process(*root);
      processes_.emplace(sampler, plan, *root, child ? AttachTime::kAtExec : AttachTime::kNow);
    } else {
      cpus_.update(plan, cgroups_);
    }
  }

  // Becomes readable when follow_descendants() is due.
  int get_exit_fd() const { return process_.get(); }

  // Returns whether any process of the target still runs.
  bool follow_descendants() {
    if (child_) child_->wait();
    process_ = processes_->find_running_process();
    if (process_ && !std::exchange(has_root_exited_, true)) {
      tell("The {} has exited. Recording its descendants until they end; Ctrl-C stops.\n",
           child_ ? "command" : "process");
    }
    return static_cast<bool>(process_);
  }

  // Follows the CPUs and cgroups as they come and go.
  void update(Clock::duration elapsed) {
    try {
      if (processes_) processes_->follow_cgroups();
      if (elapsed < next_update_) return;
      next_update_ = elapsed + kHotplugInterval;
      processes_ ? processes_->update_events() : cpus_.update(plan_, cgroups_);
    } catch (const Error& error) {
      tell("forerun: warning: {}\n", error.what());
    }
  }

  CpuTimeCoverage read_coverage() const {
    return processes_ ? processes_->read_coverage() : CpuTimeCoverage();
  }

 private:
  const SamplingPlan& plan_;
  const CgroupSelection& cgroups_;
  std::optional<ChildProcess>& child_;
  CpuEvents cpus_;
  std::optional<ProcessAttachment> processes_;
  FileDescriptor process_;  // The root, and after its exit any one of its descendants.
  bool has_root_exited_ = false;
  Clock::duration next_update_ = kHotplugInterval;
};

// Returns false if an error stopped the recording. What was recorded until then is kept.
bool record_until_stopped(Recorder& recorder, const Sampler& sampler, TargetEvents& target,
                          const SignalChannel& signals, const RecordOptions& options) try {
  Progress progress;
  const Clock::time_point begin = Clock::now();
  for (bool is_busy = false;;) {
    const Clock::duration elapsed = Clock::now() - begin;
    const auto left =
        options.duration ? std::chrono::ceil<std::chrono::milliseconds>(*options.duration - elapsed)
                         : kDrainInterval;
    if (left.count() <= 0) break;
    progress.show(elapsed, recorder.statistics());
    pollfd wakeups[] = {{signals.fd(), POLLIN},
                        {target.get_exit_fd(), POLLIN},
                        {sampler.urgent_records_fd(), POLLIN}};
    poll(wakeups, std::size(wakeups),
         is_busy ? 0 : static_cast<int>(std::min(left, kDrainInterval).count()));
    if (wakeups[0].revents != 0 || (wakeups[1].revents != 0 && !target.follow_descendants())) break;
    target.update(elapsed);
    is_busy = recorder.serve();
  }
  recorder.serve(false);
  recorder.check_branch_records();
  return true;
} catch (const Error& error) {
  tell("forerun: {}\n", error.what());
  return false;
}

int wait_for_command(std::optional<ChildProcess>& child, const FileDescriptor& process,
                     SignalChannel& signals) {
  if (!has_exited(process)) tell("Waiting for the command, which is no longer being sampled.\n");
  while (!has_exited(process)) {
    pollfd wakeups[] = {{process.get(), POLLIN}, {signals.fd(), POLLIN}};
    poll(wakeups, std::size(wakeups), -1);
    forward_signals(signals, child);
  }
  return child->wait();
}

}  // namespace

int run_record(const RecordOptions& options) {
  require_usable_host();
  const SamplingPlan plan = plan_sampling(sampling_for(options), inspect_pmu());
  FileDescriptor process = options.pid ? watch_process(*options.pid) : FileDescriptor();
  require_running(options.cgroups);
  RecordOutput output(options);
  output.inspect_target(options);
  if (const auto warning = throttling_warning(options.sampling.frequency_hz))
    tell("forerun: warning: {}\n", *warning);

  // A program makes most of its long-lived objects in one burst, at its start.
  const uint32_t ring_bytes = Sampler::kDefaultRingBytes * (options.heap.sample_interval ? 8 : 1);
  Sampler sampler(plan.method, ring_bytes, options.profiles_heap);
  Recorder recorder(sampler, plan,
                    {.dump_path = options.trace_dump,
                     .heap = options.profiles_heap ? std::optional(options.heap) : std::nullopt});
  recorder.select_executables(options.executables);
  HeapRecorder* heap = recorder.heap();
  SignalChannel signals{SIGINT, SIGTERM, SIGHUP, SIGQUIT};
  std::optional<ChildProcess> child;
  if (!options.command.empty()) {
    if (heap != nullptr) heap->prepare_command(options.command.front());
    process = watch_process(child.emplace(options.command, signals.previous_mask()).pid());
  }
  std::optional<RaisedPriority> priority(std::in_place);  // Not for the command to inherit.
  recorder.get_ready();
  std::optional<TargetEvents> target(std::in_place, sampler, plan, options, child);
  if (child) {
    if (heap != nullptr) heap->follow_command(child->pid());
    child->start();
  } else if (heap != nullptr) {
    follow_running(*heap, options);
  }
  std::signal(SIGPIPE, SIG_IGN);  // A closed pipe must not cost the recording.

  const bool has_recorded = record_until_stopped(recorder, sampler, *target, signals, options);
  recorder.set_cpu_time(target->read_coverage());
  target.reset();
  priority.reset();
  forward_signals(signals, child);
  const bool is_whole = output.write(recorder, plan.method, signals.fd()) && has_recorded;
  const int status = child ? wait_for_command(child, process, signals) : 0;
  return status == 0 && !is_whole ? 1 : status;
}

}  // namespace forerun
