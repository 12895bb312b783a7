#include "daemon/capture/recorder.h"

#include <utility>

#include "base/error.h"
#include "daemon/capture/branch_record_check.h"

namespace forerun {
namespace {

// The longest that work done ahead may keep a waiting request unanswered.
constexpr std::chrono::microseconds kWorkAheadSlice{500};
// llvm-profgen drops a sample whose stack is this far from its last branch.
constexpr uint64_t kMaxLeafDistance = 0x100;

}  // namespace

Recorder::Recorder(Sampler& sampler, const SamplingPlan& plan, const RecorderOptions& options)
    : sampler_(sampler),
      plan_(plan),
      loads_whole_files_(options.loads_whole_files),
      files_(options.parser_limits),
      tables_(sampler.tables(), files_),
      decoder_(files_, plan.method.source),
      forward_([this](BinaryId binary) -> SampledCounts& { return counts_of(binary); }),
      backward_({.counts_of = [this](BinaryId binary) -> ExecutionCounts& {
                   return counts_of(binary).execution;
                 },
                 .collapses_cycles = true}) {
  if (options.dump_path) dump_.emplace(*options.dump_path, files_);
  if (options.heap) {
    heap_ = std::make_unique<HeapRecorder>(
        HeapRecorder::Parts{sampler, files_, tracker_, filter_, tables_}, *options.heap,
        options.parser_limits);
  }
  set_plan(plan);
}

void Recorder::set_plan(const SamplingPlan& plan) {
  plan_ = plan;
  if (heap_) heap_->set_sampling_period(std::chrono::nanoseconds(plan.cpu_ns_per_sample));
}

std::vector<std::string> Recorder::take_problems() {
  std::vector<std::string> problems = files_.take_problems();
  if (heap_) problems.append_range(heap_->take_problems());
  return problems;
}

bool Recorder::serve(bool may_work_ahead) {
  const bool is_drained = drain();
  if (can_check_branch_records(statistics_)) check_branch_records();
  if (!is_drained) return true;
  if (heap_) heap_->tend();
  if (may_work_ahead) tables_.work_ahead(kWorkAheadSlice);
  return may_work_ahead && tables_.has_work_ahead();
}

void Recorder::check_branch_records() {
  if (!plan_.branch_event || branch_record_quality_ != RecordQuality::kUnchecked) return;
  const std::optional<std::string> defect = find_branch_record_defect(statistics_);
  branch_record_quality_ = defect ? RecordQuality::kUnusable : RecordQuality::kUsable;
  if (!defect) return;
  counts_.clear();
  fail("the hardware branch records are unusable: {}. Use --branches runahead.", *defect);
}

bool Recorder::drain() {
  const bool is_empty = sampler_.drain([this](Bytes record) {
    const auto type = ByteReader(record, "a record").fixed<u32>();
    if (type == RECORD_FILE) {
      const std::optional<uint32_t> new_file = tracker_.open_announced(record);
      if (new_file && loads_whole_files_) tables_.expect_samples_in(*new_file);
    } else if (type == RECORD_TEXT_QUERY) {
      tracker_.answer_query(record);
    } else if (!heap_ || !heap_->handle(record)) {
      on_sample(RawSample(record));
    }
  });
  for (int cause = 0; cause < LOSS_COUNT; ++cause)
    statistics_.losses[cause] = sampler_.losses(static_cast<sample_loss>(cause));
  statistics_.branch_records.wrong_path_entries = sampler_.get_wrong_path_branch_count();
  statistics_.table_resets = tables_.reset_count();
  return is_empty;
}

Snapshot Recorder::finish() {
  if (heap_) heap_->stop();
  while (!drain()) {
  }
  return take_snapshot();
}

Snapshot Recorder::take_snapshot() {
  Snapshot snapshot = std::exchange(snapshot_, begin_snapshot());
  // The clock may have been set back.
  snapshot.end = snapshot_.begin;
  snapshot.begin = std::min(snapshot.begin, snapshot.end);
  for (const auto& [name, total] : statistics_.counters())
    snapshot.counters[name] = total - std::exchange(earlier_counters_[name], total);
  snapshot.timed = stacks_.take();
  if (heap_) heap_->add_to(snapshot);
  for (uint32_t index = 0; index < counts_.size(); ++index) {
    if (counts_[index].starts.empty() && counts_[index].execution.ranges.empty()) continue;
    const CodeFile& file = files_.file_of(BinaryId{index});
    BinarySamples& samples = snapshot.binaries[file.build_id()];
    samples.path = file.path();
    // Branch samples may hit a binary that the timer missed, and methods are weighted by time.
    if (counts_[index].samples != 0)
      counts_[index].cpu_ns = std::max<uint64_t>(counts_[index].cpu_ns, 1);
    samples.by_method.emplace(plan_.method, std::move(counts_[index]));
  }
  counts_.clear();
  files_.renumber_binaries();
  return snapshot;
}

void Recorder::release_caches(const SandboxLimits& parser_limits) {
  tracker_.forget_deleted();
  tables_.forget_removed_files();
  decoder_.forget_cold_sites();
  files_.reader().restart(parser_limits);
}

void Recorder::commit_dump() {
  if (dump_) dump_->commit();
}

void Recorder::on_sample(const RawSample& raw) {
  if (!filter_.passes(raw.header.executable)) return;
  statistics_.add(raw.header);
  tracker_.note_uses(raw.frames);
  tracker_.note_uses(raw.branch_ends);
  tables_.supply_missing(raw);
  const bool is_from_timer = (raw.header.flags & SAMPLE_ON_BRANCH_EVENT) == 0;
  // The timer's sample has its own period, which holds across a change of rate.
  const uint64_t cpu_ns = is_from_timer ? raw.header.period : 0;
  if (is_from_timer) stacks_.add(raw, files_, cpu_ns);
  if ((raw.header.flags & SAMPLE_IN_KERNEL) || branch_record_quality_ == RecordQuality::kUnusable)
    return;

  const std::optional<Sample> sample = decoder_.decode(raw, statistics_.branch_records);
  if (!sample || sample->stack.empty() || sample->stack.front().binary == kNoBinary) {
    ++statistics_.losses[index_of(loss_at(raw.frames))];
    return;
  }
  SampledCounts& counts = counts_of(sample->stack.front().binary);
  counts.cpu_ns += cpu_ns;
  if (is_from_timer && plan_.branch_event) return;
  ++counts.samples;
  counts.weight += sample->weight;
  add_branches(raw, *sample);
}

Loss Recorder::loss_at(std::span<const code_location> frames) const {
  if (frames.empty() || frames.front().file == NO_FILE) return Loss::kCodeWithoutFile;
  const uint32_t file = frames.front().file;
  const bool is_open = files_.find(file) != nullptr && files_.find(file)->fd();
  return is_open || files_.is_refused(file) ? Loss::kUnreadableFile : Loss::kProcessGone;
}

void Recorder::add_branches(const RawSample& raw, const Sample& sample) {
  if (plan_.method.source != SOURCE_RUN_AHEAD) {
    forward_.add_start(sample);
    if (!sample.branches.empty()) statistics_.impossible_ranges += backward_.add(sample);
    if (dump_ && !sample.branches.empty()) dump_->add(sample.stack, sample.branches);
    return;
  }
  const CodeAddress end = files_.resolve(raw.header.trace_end_at);
  forward_.add_trace(sample, end, static_cast<trace_end>(raw.header.trace_end));
  if (dump_ && !sample.branches.empty()) {
    const CodeAddress last_target = sample.branches.back().to;
    std::vector<CodeAddress> stack = forward_.return_addresses();
    stack.insert(stack.begin(),
                 end.address - last_target.address < kMaxLeafDistance ? end : last_target);
    dump_->add(stack, sample.branches);
  }
}

SampledCounts& Recorder::counts_of(BinaryId binary) {
  if (index_of(binary) >= counts_.size()) counts_.resize(index_of(binary) + 1);
  return counts_[index_of(binary)];
}

}  // namespace forerun
