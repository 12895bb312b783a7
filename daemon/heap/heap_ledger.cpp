#include "daemon/heap/heap_ledger.h"

#include <algorithm>
#include <random>
#include <utility>

namespace forerun {
namespace {

constexpr uint64_t kLineBytes = 64;
constexpr uint64_t kAddressSpaceBytes = uint64_t{1} << 47;
// A server's workers descend from its oldest processes.
constexpr size_t kMaxAncestors = 4;

StackId copy_stack(const StackTable& from, StackId stack, StackTable& to) {
  if (stack == kEmptyStack) return stack;
  StackFrame frame = from.frame(from.innermost(stack));
  if (frame.kind == FrameKind::kBinary)
    frame.name = to.intern_binary(from.text(frame.name), from.path_of(frame.name));
  return to.enter(copy_stack(from, from.caller(stack), to), frame);
}

// Calls `visit` with the position of each object that overlaps the span, last first. It may erase.
template <typename Objects>
void for_each_overlapping(Objects& objects, uint64_t address, uint64_t size, const auto& visit) {
  for (auto after = objects.lower_bound(address + size); after != objects.begin();) {
    const auto object = std::prev(after);
    if (object->first + object->second.size <= address) return;
    after = visit(object);
  }
}

uint64_t get_line_address(const accessed_line& line) {
  return line.address & ~uint64_t{LINE_FLAGS_MASK};
}

bool overlaps_any(std::span<const SharedRange> sorted_ranges, uint64_t address, uint64_t size) {
  const auto after =
      std::ranges::lower_bound(sorted_ranges, address + size, {}, &SharedRange::address);
  return after != sorted_ranges.begin() && after[-1].address + after[-1].size > address;
}

uint32_t accesses_to(const accessed_line& line, uint64_t address, uint64_t size) {
  uint32_t sum = 0;
  for (uint64_t grain = get_line_address(line); const u16 count : line.counts.by_grain) {
    if (grain < address + size && address < grain + ACCESS_GRAIN_BYTES) sum += count;
    grain += ACCESS_GRAIN_BYTES;
  }
  return sum;
}

}  // namespace

void HeapLedger::set_sampling_period(Duration period, uint64_t now) {
  advance(now);
  period_ = period;
}

HeapLedger::Moment HeapLedger::advance(uint64_t time_ns) {
  if (time_ns > clock_.time_ns && period_ > Duration()) {
    clock_.periods +=
        static_cast<double>(time_ns - clock_.time_ns) / static_cast<double>(period_.count());
  }
  clock_.time_ns = std::max(clock_.time_ns, time_ns);
  return {time_ns, clock_.periods};
}

// Without address randomisation, nothing in /proc need show an exec.
void HeapLedger::notice_exec(const heap_header& record) {
  const auto known = space_by_pid_.find(record.pid);
  if (known != space_by_pid_.end() && known->second != record.space) end_process(known->second);
}

HeapLedger::Process& HeapLedger::process_of(const allocation_header& allocation) {
  notice_exec(allocation.heap);
  const auto [entry, is_new] = processes_.try_emplace(allocation.heap.space);
  Process& process = entry->second;
  if (is_new) {
    space_by_pid_[allocation.heap.pid] = allocation.heap.space;
    std::random_device random;
    process.census_id = uint64_t{random()} << 32 | random();
    std::vector<uint64_t>& family = families_[allocation.heap.stack_start];
    process.identity.process = allocation.heap;
    family.insert(std::ranges::upper_bound(family, allocation.heap.start_ns, {},
                                           [&](uint64_t space) {
                                             return processes_.at(space).identity.process.start_ns;
                                           }),
                  allocation.heap.space);
  }
  if (std::exchange(process.identity.attachment, allocation.attachment) != allocation.attachment)
    lose_track(allocation.heap.space);
  return process;
}

void HeapLedger::allocate(const allocation_header& allocation, HeapContext context) {
  // A sampler's probes say whatever their process wants.
  if (allocation.size == 0 || std::max({allocation.address, allocation.size,
                                        allocation.weighted_bytes}) > kAddressSpaceBytes)
    return;
  const auto size = static_cast<double>(allocation.size);
  const Object object{context, allocation.size,
                      std::max(1.0, static_cast<double>(allocation.weighted_bytes) / size),
                      advance(allocation.heap.time_ns)};
  Process& process = process_of(allocation);
  if (object.birth.time_ns > process.last_seen.time_ns) process.last_seen = object.birth;
  drop_overlapping(process, allocation.address, allocation.size);
  HeapEvents& events = profile_.events[context];
  events.allocated += object.amount();
  const bool is_full = live_count_ >= max_live_objects_;
  overflow_count_ += is_full ? 1 : 0;
  if (is_full || object.birth.time_ns <= distrusted_until_ns_) {
    events.lost_track += object.amount();
    return;
  }
  Object& added = process.objects.emplace(allocation.address, object).first->second;
  added.unattributed_samples_at_birth = process.unattributed_samples;
  if (overlaps_any(process.shared_mappings, allocation.address, allocation.size))
    mark_unobservable(added, Unobservable::kSharedMapping);
  if (process.has_unknown_buffers) mark_unobservable(added, Unobservable::kUnknownBuffers);
  ++live_count_;
}

// These were freed in a way that no probe saw.
void HeapLedger::drop_overlapping(Process& process, uint64_t address, uint64_t size) {
  for_each_overlapping(process.objects, address, size, [&](Objects::iterator stale) {
    profile_.events[stale->second.context].lost_track += stale->second.amount();
    ++unseen_free_count_;
    --live_count_;
    return process.objects.erase(stale);
  });
}

void HeapLedger::free(const free_record& record) {
  const auto process = processes_.find(record.heap.space);
  if (process == processes_.end()) return;
  if (const auto freed = process->second.objects.extract(record.address)) {
    const Object& object = freed.mapped();
    const CohortSums sums = sums_of(process->second, object, advance(record.heap.time_ns));
    profile_.events[object.context]
        .ended[Cohort::of_ended(object.size, sums.lifetime_seconds / object.weight)] += sums;
    --live_count_;
  }
}

// A forked process uses the objects that it inherited at the same addresses. Clang's hint is for
// the allocation, so these accesses count for the original.
void HeapLedger::access(const access_header& trace, std::span<const accessed_line> lines,
                        bool is_unliftable) {
  notice_exec(trace.heap);
  add_remote_hits(lines);
  const uint64_t ignored_line_flags = LINE_IS_REMOTE | (is_unliftable ? 0 : LINE_IF_UNLIFTABLE);
  if (const auto own = processes_.find(trace.heap.space); own != processes_.end()) {
    Process& process = own->second;
    process.sampled_time += period_;
    if (trace.heap.time_ns > process.last_seen.time_ns)
      process.last_seen = advance(trace.heap.time_ns);
    add_hits(process, trace, lines, ignored_line_flags, UINT64_MAX);
  }
  const auto family = families_.find(trace.heap.stack_start);
  if (family == families_.end()) return;
  for (const uint64_t space :
       std::span(family->second).first(std::min(family->second.size(), kMaxAncestors))) {
    Process& older = processes_.at(space);
    if (older.identity.process.start_ns >= trace.heap.start_ns) break;
    add_hits(older, trace, lines, ignored_line_flags, trace.heap.start_ns);
  }
}

// Accesses cluster, so a trace is one trial, and counts for at most one hit on an object.
void HeapLedger::add_hits(Process& process, const access_header& trace,
                          std::span<const accessed_line> lines, uint64_t ignored_line_flags,
                          uint64_t born_before) {
  if (trace.flags & ACCESSES_UNKNOWN_BUFFERS) mark_unknown_buffers(process);
  if (trace.flags & ACCESSES_ANY_OBJECT) {
    ++process.unattributed_samples;
    ++unattributed_sample_count_;
  }
  const double share_per_access = kFastestInstructionsPerSecond / kFastestAccessesPerSecond /
                                  std::max<uint32_t>(trace.instructions, 1);
  HashMap<Object*, double> shares;
  for (const accessed_line& line : lines) {
    if (line.address & ignored_line_flags) continue;
    for_each_overlapping(
        process.objects, get_line_address(line), kLineBytes, [&](Objects::iterator hit) {
          if (hit->second.birth.time_ns >= born_before) return hit;
          if (line.address & LINE_IS_ASYNCHRONOUS)
            mark_unobservable(hit->second, Unobservable::kAsynchronousIo);
          shares[&hit->second] +=
              line.counts.all == 0
                  ? 1
                  : share_per_access * accesses_to(line, hit->first, hit->second.size);
          return hit;
        });
  }
  for (const auto& [object, share] : shares) object->hits += std::min(share, 1.0);
}

// The caller names the other process by a PID of its own namespace or by a file, so the lines are
// matched against all processes.
void HeapLedger::add_remote_hits(std::span<const accessed_line> lines) {
  std::vector<accessed_line> remote_lines;
  std::ranges::copy_if(lines, std::back_inserter(remote_lines),
                       [](const accessed_line& line) { return line.address & LINE_IS_REMOTE; });
  if (remote_lines.empty()) return;
  for (auto& [space, process] : processes_) add_hits(process, {}, remote_lines, 0, UINT64_MAX);
}

void HeapLedger::mark_unobservable(Object& object, Unobservable cause) {
  if (!std::exchange(object.is_unobservable, true))
    ++unobservable_counts_[static_cast<size_t>(cause)];
}

void HeapLedger::mark_unknown_buffers(Process& process) {
  if (std::exchange(process.has_unknown_buffers, true)) return;
  for (auto& [address, object] : process.objects)
    mark_unobservable(object, Unobservable::kUnknownBuffers);
}

void HeapLedger::set_shared_memory(uint64_t space, SharedMemory shared) {
  Process& process = processes_.at(space);
  for (const SharedRange& mapping : shared.mappings) {
    for_each_overlapping(process.objects, mapping.address, mapping.size,
                         [&](Objects::iterator hit) {
                           mark_unobservable(hit->second, Unobservable::kSharedMapping);
                           return hit;
                         });
  }
  process.shared_mappings = std::move(shared.mappings);
  // io_uring's requests name its pinned buffers, which stay pinned briefly after a ring is
  // unmapped.
  process.has_used_io_uring |= shared.has_io_uring;
  if (shared.has_pinned_pages && !process.has_used_io_uring) mark_unknown_buffers(process);
}

std::vector<HeapLedger::Followed> HeapLedger::processes() const {
  std::vector<Followed> followed;
  followed.reserve(processes_.size());
  for (const auto& [space, process] : processes_) followed.push_back(process.identity);
  return followed;
}

void HeapLedger::see_alive(uint64_t space, uint64_t now, Duration cpu_time) {
  Process& process = processes_.at(space);
  process.last_seen = advance(now);
  if (process.first_cpu_time < Duration()) process.first_cpu_time = cpu_time;
  process.cpu_time = cpu_time - process.first_cpu_time;
}

CohortSums HeapLedger::sums_of(const Process& process, const Object& object, Moment end) const {
  // No hits prove nothing about a process that ran without being sampled, as very short threads do.
  // The slack is for chance, and for the ticks in which the kernel counts.
  const Duration slack = 5 * period_ + std::chrono::milliseconds(20);
  double coverage = std::chrono::duration<double>(process.sampled_time + slack) /
                    std::max(process.cpu_time, process.sampled_time + slack);
  if (coverage < 0.5) coverage = 0;
  const uint64_t age_ns = std::max(end.time_ns, object.birth.time_ns) - object.birth.time_ns;
  const HeapAmount amount = object.amount();
  const double periods = std::max(0.0, end.periods - object.birth.periods);
  const auto unattributed_samples =
      static_cast<double>(process.unattributed_samples - object.unattributed_samples_at_birth);
  const double hits = object.hits + (object.is_unobservable ? periods : unattributed_samples);
  return {.amount = amount,
          .lifetime_seconds = object.weight * static_cast<double>(age_ns) / 1e9,
          .exposure = amount.bytes * periods * coverage,
          .hits = object.weight * hits,
          .max_weight = object.weight};
}

// Like live objects, those that were never freed are pooled whatever their age.
void HeapLedger::end_process(uint64_t space) {
  if (!processes_.contains(space)) return;
  const Process& process = processes_.at(space);
  for (const auto& [address, object] : process.objects) {
    HeapEvents& events = profile_.events[object.context];
    events.ended[Cohort::of_live(object.size)] += sums_of(process, object, process.last_seen);
    events.left_over += object.amount();
  }
  space_by_pid_.erase(process.identity.process.pid);
  live_count_ -= process.objects.size();
  // It replaces the censuses of earlier snapshots.
  if (sequence_ > 0) profile_.censuses[process.census_id] = {sequence_};
  const auto family = families_.find(process.identity.process.stack_start);
  std::erase(family->second, space);
  if (family->second.empty()) families_.erase(family);
  processes_.erase(space);
}

void HeapLedger::lose_track(uint64_t space) {
  Objects& objects = processes_.at(space).objects;
  for (const auto& [address, object] : objects)
    profile_.events[object.context].lost_track += object.amount();
  live_count_ -= objects.size();
  objects.clear();
}

void HeapLedger::lose_track_of_all(uint64_t now) {
  for (const auto& [space, process] : processes_) lose_track(space);
  distrusted_until_ns_ = now;
}

HeapProfile HeapLedger::take() {
  HeapProfile taken = std::exchange(profile_, {});
  HashMap<StackId, StackId> kept;
  for (auto& [space, process] : processes_) {
    HeapCensus& census = taken.censuses[process.census_id] = {sequence_};
    for (auto& [address, object] : process.objects) {
      census.live[object.context][Cohort::of_live(object.size)] +=
          sums_of(process, object, process.last_seen);
      const auto [copy, is_new] = kept.try_emplace(object.context.stack);
      if (is_new) copy->second = copy_stack(taken.stacks, object.context.stack, profile_.stacks);
      object.context.stack = copy->second;
    }
  }
  ++sequence_;
  return taken;
}

}  // namespace forerun
