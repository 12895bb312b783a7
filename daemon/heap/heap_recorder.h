#pragma once

#include "daemon/capture/cgroups.h"
#include "daemon/capture/executable_filter.h"
#include "daemon/capture/file_tracker.h"
#include "daemon/capture/table_loader.h"
#include "daemon/heap/heap_ledger.h"
#include "daemon/heap/probe_keeper.h"
#include "daemon/heap/stack_completion.h"

namespace forerun {

// A Recorder's part for heap profiles. It begins with no probes of its own, and adds those of the
// processes that CPU samples hit.
class HeapRecorder {
 public:
  // What it shares with its Recorder.
  struct Parts {
    const Sampler& sampler;
    CodeFiles& files;
    FileTracker& tracker;
    const ExecutableFilter& filter;
    TableLoader& tables;
  };

  HeapRecorder(Parts parts, const HeapOptions& options, const SandboxLimits& parser_limits);

  // Each starts probes earlier than a sample could. The first comes before the command's fork, as
  // it sets the environment, and the second before its exec.
  void prepare_command(const std::string& program);
  void follow_command(pid_t pid);
  void follow_process(pid_t pid);
  // Processes that were followed until now start over, since they may no longer be sampled.
  void follow_cgroups(CgroupSelection selection);

  // Zero while there are no samples.
  void set_sampling_period(std::chrono::nanoseconds period);

  // Returns false if the record is not one for heap profiles.
  bool handle(Bytes record);
  // Call it whenever all waiting records have been handled.
  void tend();
  // Removes the probes. Records may still be waiting.
  void stop();
  void add_to(Snapshot& snapshot);

  uint64_t kernel_memory_bytes() const { return program_.memory_bytes(); }
  std::vector<std::string> take_problems();

 private:
  void on_allocation(ByteReader record);
  bool is_in_sampled_cgroup(const allocation_header& allocation);
  void on_accesses(ByteReader record);
  HeapContext context_of(const allocation_header& allocation, const WalkedStack& stack);
  const HeapSites* sites_in(uint32_t file_id);
  void notice_losses();
  void check_processes();
  void scan_shared_memory();
  void settle_processes();
  std::map<std::string, uint64_t> counters() const;

  Parts parts_;
  HeapOptions options_;
  HeapProgram program_;
  SiteFinder finder_;
  ProbeKeeper keeper_{program_, finder_, options_};
  HeapLedger ledger_{options_.max_live_objects};
  std::optional<std::filesystem::path> command_with_allocator_;
  CgroupSelection cgroups_;
  HashMap<std::array<u64, CGROUP_LEVELS>, bool> cgroup_verdicts_;
  HashMap<uint32_t, SiteFinder::Sites> sites_by_file_;
  std::vector<uint64_t> ended_spaces_;  // Their last records may still be waiting.
  std::chrono::steady_clock::time_point next_check_, next_sweep_, next_mapping_scan_;
  bool is_stopped_ = false;
  uint64_t noticed_losses_ = 0;
  uint64_t sampler_count_ = 0, allocator_count_ = 0, cut_stack_count_ = 0;
  uint64_t unknown_caller_count_ = 0;
  std::map<std::string, uint64_t> earlier_counters_;
};

// The library to preload. Throws if it is not installed beside this program.
std::filesystem::path find_heap_sampler();

}  // namespace forerun
