#pragma once

#include <deque>
#include <filesystem>
#include <optional>

#include "daemon/capture/code_files.h"
#include "daemon/capture/executable_filter.h"
#include "daemon/capture/file_tracker.h"
#include "daemon/capture/sample_decoder.h"
#include "daemon/capture/sampler.h"
#include "daemon/capture/sampling_plan.h"
#include "daemon/capture/stack_collector.h"
#include "daemon/capture/statistics.h"
#include "daemon/capture/table_loader.h"
#include "daemon/capture/trace_dump.h"
#include "daemon/heap/heap_recorder.h"
#include "unwind/backward_unwinder.h"
#include "unwind/forward_unwinder.h"

namespace forerun {

struct RecorderOptions {
  std::optional<std::filesystem::path> dump_path;
  // Whether to load all of a file's unwind rows at its first sample. A short recording gets more
  // whole stacks for it; a long one would pay for rows that it never needs.
  bool loads_whole_files = true;
  SandboxLimits parser_limits;
  std::optional<HeapOptions> heap;  // The sampler must then report accesses.
};

// Serves a Sampler and folds its records into counts. Everything runs on the caller's thread.
class Recorder {
 public:
  Recorder(Sampler& sampler, const SamplingPlan& plan, const RecorderOptions& options);

  // Call this just before sampling starts.
  void get_ready() { files_.reader().wait_until_ready(); }
  // Handles the waiting records and, if it may, prepares for the next ones. Returns whether to call
  // again soon, with no new ones. Throws if the first hardware branch records are unusable.
  bool serve(bool may_work_ahead = true);

  // For a recording that ends before serve() has checked the hardware branch records. If they are
  // unusable, this discards them and throws.
  void check_branch_records();
  void set_cpu_time(CpuTimeCoverage coverage) { statistics_.cpu_time = coverage; }

  // What was served since the last snapshot. No earlier BinaryId stays valid.
  Snapshot take_snapshot();
  // The last snapshot, with all that waits. Sampling must have stopped.
  Snapshot finish();
  // Throws if the trace dump could not be written, now or earlier.
  void commit_dump();

  const SamplingPlan& plan() const { return plan_; }
  // For samples that arrive from now on. The method must stay the same.
  void set_plan(const SamplingPlan& plan);
  void select_executables(std::vector<std::string> patterns) {
    filter_.select(std::move(patterns));
  }
  // A recorder that runs for long needs the first every few seconds, and the second after each
  // snapshot.
  void release_cold_files() { tracker_.release_cold(std::chrono::steady_clock::now()); }
  void release_caches(const SandboxLimits& parser_limits);

  // Since construction.
  const Statistics& statistics() const { return statistics_; }
  const CodeFiles& files() const { return files_; }
  // Those that the next snapshot will hold.
  uint64_t open_samples(BinaryId binary) const {
    return index_of(binary) < counts_.size() ? counts_[index_of(binary)].samples : 0;
  }
  // Why files could not be read, since the last call.
  std::vector<std::string> take_problems();

  // Null without heap profiling.
  HeapRecorder* heap() const { return heap_.get(); }

 private:
  bool drain();
  void on_sample(const RawSample& raw);
  Loss loss_at(std::span<const code_location> frames) const;
  void add_branches(const RawSample& raw, const Sample& sample);
  SampledCounts& counts_of(BinaryId binary);

  Sampler& sampler_;
  SamplingPlan plan_;
  bool loads_whole_files_;
  enum class RecordQuality : uint8_t { kUnchecked, kUsable, kUnusable } branch_record_quality_{};
  CodeFiles files_;
  FileTracker tracker_{sampler_, files_};
  ExecutableFilter filter_{sampler_, files_};
  TableLoader tables_;
  SampleDecoder decoder_;
  ForwardUnwinder forward_;
  BackwardUnwinder backward_;
  StackCollector stacks_{sampler_};
  std::optional<TraceDump> dump_;
  std::unique_ptr<HeapRecorder> heap_;

  Snapshot snapshot_ = begin_snapshot();
  std::deque<SampledCounts> counts_;  // By BinaryId.
  Statistics statistics_;
  std::map<std::string, uint64_t> earlier_counters_;  // What earlier snapshots have counted.
};

}  // namespace forerun
