#pragma once

#include <array>
#include <chrono>
#include <map>
#include <span>
#include <vector>

#include "bpf/heap/records.h"
#include "daemon/heap/shared_memory.h"
#include "snapshot/heap_profile.h"

namespace forerun {

// Follows sampled objects from allocation to free, whichever kind of probe reports them, and joins
// them with run-ahead's accesses. It does no I/O. Times are CLOCK_MONOTONIC's, as in the records.
class HeapLedger {
 public:
  using Duration = std::chrono::nanoseconds;

  struct Followed {
    heap_header process;
    uint32_t attachment;
  };

  // Why samples cannot bound an object's access rate. Such an object counts as accessed at
  // kFastestAccessesPerSecond throughout its lifetime.
  enum class Unobservable : uint8_t { kSharedMapping, kAsynchronousIo, kUnknownBuffers, kCount };

  explicit HeapLedger(size_t max_live_objects) : max_live_objects_(max_live_objects) {}

  // The CPU time between samples from `now` on, or zero if there are none.
  void set_sampling_period(Duration period, uint64_t now);

  // Where contexts' stacks belong. Ids are valid until take().
  StackTable& stacks() { return profile_.stacks; }
  void allocate(const allocation_header& allocation, HeapContext context);
  void free(const free_record& record);
  // `is_unliftable` says whether lines with LINE_IF_UNLIFTABLE count.
  void access(const access_header& trace, std::span<const accessed_line> lines,
              bool is_unliftable = false);

  std::vector<Followed> processes() const;
  void see_alive(uint64_t space, uint64_t now, Duration cpu_time);
  void set_shared_memory(uint64_t space, SharedMemory shared);
  // Its objects end when it was last seen.
  void end_process(uint64_t space);

  // For when a free may have gone unseen. The second also covers records that are still on their
  // way.
  void lose_track(uint64_t space);
  void lose_track_of_all(uint64_t now);

  // What happened since the last call, and a census of each process.
  HeapProfile take();

  uint64_t overflow_count() const { return overflow_count_; }
  uint64_t unseen_free_count() const { return unseen_free_count_; }
  uint64_t count_unobservable_objects(Unobservable cause) const {
    return unobservable_counts_[static_cast<size_t>(cause)];
  }
  // The samples that counted as a hit on every object of their process.
  uint64_t unattributed_sample_count() const { return unattributed_sample_count_; }

 private:
  struct Moment {
    uint64_t time_ns = 0;
    double periods = 0;  // Of sampling, so far.
  };

  struct Object {
    HeapContext context;
    uint64_t size = 0;
    double weight = 0;
    Moment birth;
    double hits = 0;
    uint64_t unattributed_samples_at_birth = 0;
    bool is_unobservable = false;

    HeapAmount amount() const { return {1, weight, weight * static_cast<double>(size)}; }
  };
  using Objects = std::map<uint64_t, Object>;  // By address.

  struct Process {
    Followed identity{};
    uint64_t census_id = 0;
    Objects objects;
    Moment last_seen;
    // To tell whether samples really cover it.
    Duration first_cpu_time{-1}, cpu_time{}, sampled_time{};
    uint64_t unattributed_samples = 0;
    std::vector<SharedRange> shared_mappings;  // Sorted by address.
    bool has_used_io_uring = false;
    bool has_unknown_buffers = false;
  };

  Moment advance(uint64_t time_ns);
  void notice_exec(const heap_header& record);
  Process& process_of(const allocation_header& allocation);
  CohortSums sums_of(const Process& process, const Object& object, Moment end) const;
  void drop_overlapping(Process& process, uint64_t address, uint64_t size);
  void mark_unobservable(Object& object, Unobservable cause);
  void mark_unknown_buffers(Process& process);
  // Lines with any of `ignored_line_flags` are skipped.
  void add_hits(Process& process, const access_header& trace, std::span<const accessed_line> lines,
                uint64_t ignored_line_flags, uint64_t born_before);
  void add_remote_hits(std::span<const accessed_line> lines);

  size_t max_live_objects_;
  size_t live_count_ = 0;
  Duration period_{};
  Moment clock_;
  uint64_t distrusted_until_ns_ = 0;
  std::map<uint64_t, Process> processes_;  // By address space.
  HashMap<uint32_t, uint64_t> space_by_pid_;
  // Address spaces by the start of their stack, which a fork keeps. The oldest comes first.
  HashMap<uint64_t, std::vector<uint64_t>> families_;
  HeapProfile profile_;
  uint64_t sequence_ = 0;
  uint64_t overflow_count_ = 0;
  uint64_t unseen_free_count_ = 0;
  std::array<uint64_t, static_cast<size_t>(Unobservable::kCount)> unobservable_counts_{};
  uint64_t unattributed_sample_count_ = 0;
};

}  // namespace forerun
