// What sampled allocations say about the heap. Amounts are estimates for all allocations: each
// sampled object counts as many times as the inverse of its chance to be sampled.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "snapshot/stack_table.h"

namespace forerun {

// A trace shows what a thread does, not how fast, so bounds on access rates assume these speeds. An
// access is at most 8 bytes wide.
inline constexpr double kFastestInstructionsPerSecond = 16e9;
inline constexpr double kFastestAccessesPerSecond = 4e9;

struct HeapAmount {
  uint64_t samples = 0;
  double objects = 0;
  double bytes = 0;

  bool operator==(const HeapAmount&) const = default;
  HeapAmount& operator+=(const HeapAmount& other);
};

// Objects of like size and lifetime. Access density is bounded for each cohort apart, or one idle
// buffer would hide many busy objects that are small or short-lived.
struct Cohort {
  static constexpr uint8_t kStillLive = 0;

  uint8_t size_class = 0;
  uint8_t lifetime_class = kStillLive;

  static Cohort of_live(uint64_t size);
  static Cohort of_ended(uint64_t size, double lifetime_seconds);
  auto operator<=>(const Cohort&) const = default;
};

// Objects whose frees were watched without a gap. The sums are weighted like the amount.
struct CohortSums {
  HeapAmount amount;
  double lifetime_seconds = 0;  // For a live object, its age.
  // Bytes times the sampling periods for which run-ahead looked out for accesses to them.
  double exposure = 0;
  // Traces that touched an object, each as a share of the fastest plausible access rate.
  double hits = 0;
  double max_weight = 0;

  bool operator==(const CohortSums&) const = default;
  CohortSums& operator+=(const CohortSums& other);
};

using Cohorts = std::map<Cohort, CohortSums>;
void add_cohorts(Cohorts& sum, const Cohorts& other);

// Snapshots store these numbers.
enum class AllocatorKind : uint8_t { kMalloc, kOperatorNew };

struct HeapContext {
  StackId stack = kEmptyStack;  // Its innermost frame is the call of the allocator.
  AllocatorKind allocator = AllocatorKind::kMalloc;

  auto operator<=>(const HeapContext&) const = default;
  friend size_t hash_value(const HeapContext& context) {
    return hash_words(context.stack, context.allocator);
  }
};

// What happened during the snapshots' time. These merge by addition.
struct HeapEvents {
  HeapAmount allocated;
  Cohorts ended;          // Freed, or gone with their process.
  HeapAmount left_over;   // Of the ended ones, those that were never freed.
  HeapAmount lost_track;  // Their free may have gone unseen, so they have no lifetime.

  bool operator==(const HeapEvents&) const = default;
  HeapEvents& operator+=(const HeapEvents& other);
};

// One process's live objects at one moment. A later census replaces it.
struct HeapCensus {
  uint64_t sequence = 0;
  HashMap<HeapContext, Cohorts> live;
};

// Everything about one context.
struct HeapTotals : HeapEvents {
  Cohorts live;

  HeapAmount live_amount() const;
  HeapTotals& operator+=(const HeapTotals& other);
};

struct HeapProfile {
  StackTable stacks;
  HashMap<HeapContext, HeapEvents> events;
  // By a random id for one process image as one recorder followed it.
  std::map<uint64_t, HeapCensus> censuses;

  bool empty() const { return events.empty() && censuses.empty(); }
  void add(const HeapProfile& other);
  std::map<HeapContext, HeapTotals> totals() const;

  std::string encode() const;
  static HeapProfile decode(ByteReader in);
};

}  // namespace forerun
