#include "daemon/heap/heap_recorder.h"

#include <unistd.h>

#include <cstdlib>

#include "base/error.h"
#include "daemon/capture/child_process.h"
#include "daemon/capture/stack_collector.h"
#include "daemon/heap/process_state.h"
#include "daemon/process_usage.h"

namespace forerun {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Allocator probes pay for every call anyway, and a window sees few.
constexpr uint64_t kAllocatorSampleInterval = 32 << 10;
constexpr auto kShortestCheckInterval = 20ms;
// Checking on processes takes at most about this part of the time.
constexpr int kCheckIntervalPerDuration = 500;
constexpr auto kSweepInterval = 30s;
constexpr auto kMinMappingScanInterval = 100ms, kMaxMappingScanInterval = 30'000ms;
// See heap_sampler/CMakeLists.txt.
constexpr std::string_view kSamplerAliasName = "libforerun_heap.before.libasan.so";
// How many of a stack's innermost frames may be the allocator's.
constexpr size_t kMaxAllocatorFrames = 8;

uint64_t now_ns() { return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count(); }

template <typename T>
std::span<const T> read_span(ByteReader& in, size_t count) {
  return {reinterpret_cast<const T*>(in.bytes(count * sizeof(T)).data()), count};
}

}  // namespace

std::filesystem::path find_heap_sampler() {
  const std::filesystem::path folder =
      std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const std::filesystem::path installed = folder.parent_path() / "lib/forerun/libforerun_heap.so";
  for (const std::filesystem::path& path : {folder / installed.filename(), installed}) {
    if (std::filesystem::exists(path)) return path;
  }
  fail("the heap sampler is missing: install it as {}", installed.string());
}

HeapRecorder::HeapRecorder(Parts parts, const HeapOptions& options,
                           const SandboxLimits& parser_limits)
    : parts_(parts),
      options_(options),
      program_(parts.sampler, options.sample_interval.value_or(kAllocatorSampleInterval),
               options.max_live_objects),
      finder_(parser_limits) {}

void HeapRecorder::prepare_command(const std::string& program) {
  if (const auto path = find_program(program); path && keeper_.has_own_allocator(*path)) {
    command_with_allocator_ = path;
    return;
  }
  const std::filesystem::path sampler = find_heap_sampler();
  std::string preloads = sampler;
  if (preloads.find_first_of(" :") != std::string::npos)
    fail("cannot preload {}: move forerun to a path without spaces or colons", preloads);
  if (const auto alias = sampler.parent_path() / kSamplerAliasName; std::filesystem::exists(alias))
    preloads = fmt::format("{}:{}", alias.string(), preloads);
  // It goes first, to wrap any allocator that is preloaded too.
  if (const char* others = std::getenv("LD_PRELOAD")) preloads += fmt::format(":{}", others);
  setenv("LD_PRELOAD", preloads.c_str(), 1);
  if (options_.sample_interval)
    setenv("FORERUN_HEAP_INTERVAL", std::to_string(*options_.sample_interval).c_str(), 1);
}

void HeapRecorder::follow_command(pid_t pid) {
  if (command_with_allocator_) return keeper_.probe_from_exec(pid, *command_with_allocator_);
  keeper_.probe_sampler(find_heap_sampler());
}

void HeapRecorder::follow_process(pid_t pid) { keeper_.probe_process(pid); }

void HeapRecorder::follow_cgroups(CgroupSelection selection) {
  cgroups_ = std::move(selection);
  cgroup_verdicts_.clear();
  keeper_.release_processes();
  ledger_.lose_track_of_all(now_ns());
  keeper_.probe_sampler(find_heap_sampler());
}

void HeapRecorder::set_sampling_period(std::chrono::nanoseconds period) {
  ledger_.set_sampling_period(period, now_ns());
}

bool HeapRecorder::handle(Bytes record) {
  ByteReader in(record, "a heap record");
  const auto type = ByteReader(in).fixed<u32>();
  if (type < RECORD_ALLOCATION) return false;
  notice_losses();
  if (type == RECORD_ALLOCATION) on_allocation(in);
  if (type == RECORD_FREE) ledger_.free(in.fixed<free_record>());
  if (type == RECORD_ACCESSES) on_accesses(in);
  return true;
}

void HeapRecorder::on_allocation(ByteReader record) {
  const auto allocation = record.fixed<allocation_header>();
  const bool is_from_sampler = allocation.attachment == 0;
  const auto pid = static_cast<pid_t>(allocation.heap.pid);
  if (!is_in_sampled_cgroup(allocation) || (is_from_sampler && keeper_.probes_allocator_of(pid)))
    return;
  // Unlike a CPU sample, an allocation may be its context's only one, so no file may be missing.
  parts_.tracker.open_missing(pid, {allocation.executable});
  if (!parts_.filter.passes(allocation.executable)) return;
  const auto words = read_span<stack_word>(record, allocation.word_count);
  HashSet<uint32_t> files;
  for (const stack_word& word : words) files.insert(word.value.file);
  parts_.tracker.open_missing(pid, files);
  const WalkedStack stack = complete_stack(
      allocation, words, [this](code_location at) { return parts_.tables.unwind_rule_at(at); });
  parts_.tracker.note_uses(stack.frames);
  ++(is_from_sampler ? sampler_count_ : allocator_count_);
  cut_stack_count_ += stack.is_complete ? 0 : 1;
  const HeapContext context = context_of(allocation, stack);
  const StackTable& stacks = ledger_.stacks();
  if (context.stack == kEmptyStack ||
      stacks.frame(stacks.innermost(context.stack)).kind != FrameKind::kBinary)
    ++unknown_caller_count_;
  ledger_.allocate(allocation, context);
}

// A unit that restarts gets a new cgroup, and makes its long-lived objects at once.
bool HeapRecorder::is_in_sampled_cgroup(const allocation_header& allocation) {
  if (cgroups_.is_whole_machine()) return true;
  const auto [verdict, is_new] = cgroup_verdicts_.try_emplace(std::to_array(allocation.cgroups));
  if (is_new) {
    const auto sampled = find_cgroups(cgroups_);
    verdict->second =
        std::ranges::any_of(allocation.cgroups, [&](uint64_t id) { return sampled.contains(id); });
  }
  return verdict->second;
}

void HeapRecorder::on_accesses(ByteReader record) {
  const auto trace = record.fixed<access_header>();
  const CodeFile* unlifted_file = parts_.files.find(trace.not_lifted.file);
  ledger_.access(trace, read_span<accessed_line>(record, trace.line_count),
                 unlifted_file == nullptr || !unlifted_file->fd());
  if (trace.not_lifted.file != NO_FILE) parts_.tables.supply_code(trace.not_lifted);
  // In the kernel, the process may be in the middle of an exec.
  if (!(trace.flags & ACCESSES_IN_KERNEL) && !is_stopped_ && parts_.filter.passes(trace.executable))
    keeper_.see(trace.heap);
}

HeapContext HeapRecorder::context_of(const allocation_header& allocation,
                                     const WalkedStack& stack) {
  bool is_operator_new = allocation.is_operator_new != 0;
  size_t first_kept = 0;
  for (size_t depth = 0; depth < std::min(stack.frames.size(), kMaxAllocatorFrames); ++depth) {
    const code_location frame = stack.frames[depth];
    const HeapSites* sites = sites_in(frame.file);
    if (sites == nullptr) continue;
    const AllocatingFunction* function = sites->function_at({frame.offset - 1});
    const bool is_in_sampler =
        first_kept == depth && !sites->sampler.empty() && frame.file != allocation.executable;
    if (function != nullptr || is_in_sampler) first_kept = depth + 1;
    is_operator_new |= function != nullptr && function->is_operator_new != 0;
  }
  StackTable& stacks = ledger_.stacks();
  const StackId outermost =
      stack.is_complete ? kEmptyStack : stacks.enter(kEmptyStack, {FrameKind::kMissingCallers});
  return {enter_user_frames(stacks, outermost, parts_.files,
                            std::span(stack.frames).subspan(first_kept), true),
          is_operator_new ? AllocatorKind::kOperatorNew : AllocatorKind::kMalloc};
}

const HeapSites* HeapRecorder::sites_in(uint32_t file_id) {
  SiteFinder::Sites& sites = sites_by_file_[file_id];
  if (const CodeFile* file = sites ? nullptr : parts_.files.find(file_id);
      file != nullptr && file->fd() && !parts_.files.is_refused(file_id))
    sites = finder_.sites_in(file->fd(), file->path());
  return sites.get();
}

// A lost record may have been any object's free, or the access that shows it to be busy.
void HeapRecorder::notice_losses() {
  const uint64_t losses = program_.losses(HEAP_LOSS_RING_FULL) +
                          program_.losses(HEAP_LOSS_MAP_FULL) +
                          parts_.sampler.lost_access_records();
  if (std::exchange(noticed_losses_, losses) != losses) ledger_.lose_track_of_all(now_ns());
}

void HeapRecorder::tend() {
  const Clock::time_point begin = Clock::now();
  if (is_stopped_ || begin < next_check_) return;
  settle_processes();
  check_processes();
  next_check_ =
      begin + std::clamp<Clock::duration>(kCheckIntervalPerDuration * (Clock::now() - begin),
                                          kShortestCheckInterval, 1s);
  keeper_.tend();
  if (begin >= next_mapping_scan_) scan_shared_memory();
  if (begin < next_sweep_) return;
  next_sweep_ = begin + kSweepInterval;
  finder_.rest();
  program_.forget_objects_unless(
      [this](uint32_t attachment) { return keeper_.is_active(attachment); });
}

void HeapRecorder::check_processes() {
  const uint64_t now = now_ns();
  ended_spaces_.clear();
  for (const auto& [process, attachment] : ledger_.processes()) {
    const std::optional<ProcessState> state = read_process_state(static_cast<pid_t>(process.pid));
    if (state && state->stack_start == process.stack_start) {
      ledger_.see_alive(process.space, now, state->cpu_time);
    } else {
      ended_spaces_.push_back(process.space);
    }
  }
}

// An object can become shared after its allocation, and need never be accessed by its own process.
void HeapRecorder::scan_shared_memory() {
  const std::chrono::nanoseconds cpu_time_before = cpu_time_of(getpid());
  for (const auto& [process, attachment] : ledger_.processes()) {
    if (!std::ranges::contains(ended_spaces_, process.space))
      ledger_.set_shared_memory(process.space, read_shared_memory(static_cast<pid_t>(process.pid)));
  }
  next_mapping_scan_ =
      Clock::now() + std::clamp<Clock::duration>(
                         kCheckIntervalPerDuration * (cpu_time_of(getpid()) - cpu_time_before),
                         kMinMappingScanInterval, kMaxMappingScanInterval);
}

void HeapRecorder::settle_processes() {
  notice_losses();
  for (const auto& [process, attachment] : ledger_.processes()) {
    if (attachment != 0 && !keeper_.is_whole(attachment)) ledger_.lose_track(process.space);
  }
  for (const uint64_t space : std::exchange(ended_spaces_, {})) ledger_.end_process(space);
}

void HeapRecorder::stop() {
  check_processes();
  keeper_.stop();
  is_stopped_ = true;
}

void HeapRecorder::add_to(Snapshot& snapshot) {
  settle_processes();
  snapshot.heap = ledger_.take();
  for (const auto& [name, total] : counters())
    snapshot.counters["heap." + name] = total - std::exchange(earlier_counters_[name], total);
  sites_by_file_.clear();
  cgroup_verdicts_.clear();
}

std::map<std::string, uint64_t> HeapRecorder::counters() const {
  using enum HeapLedger::Unobservable;
  std::map<std::string, uint64_t> named = keeper_.counters();
  named.insert({
      {"samples.sampler", sampler_count_},
      {"samples.allocator", allocator_count_},
      {"cut_stacks", cut_stack_count_},
      {"unknown_callers", unknown_caller_count_},
      {"lost.ring_full",
       program_.losses(HEAP_LOSS_RING_FULL) + parts_.sampler.lost_access_records()},
      {"lost.map_full", program_.losses(HEAP_LOSS_MAP_FULL) + ledger_.overflow_count()},
      {"lost.no_memory", program_.losses(HEAP_LOSS_NO_WORKSPACE)},
      {"lost.sampler_full", program_.losses(HEAP_LOSS_SAMPLER_FULL)},
      {"lost.unseen_free", ledger_.unseen_free_count()},
      {"unobservable.shared_mapping", ledger_.count_unobservable_objects(kSharedMapping)},
      {"unobservable.asynchronous_io", ledger_.count_unobservable_objects(kAsynchronousIo)},
      {"unobservable.unknown_buffers", ledger_.count_unobservable_objects(kUnknownBuffers)},
      {"unattributed_samples", ledger_.unattributed_sample_count()},
  });
  return named;
}

std::vector<std::string> HeapRecorder::take_problems() {
  std::vector<std::string> problems = finder_.take_problems();
  problems.append_range(keeper_.take_problems());
  return problems;
}

}  // namespace forerun
