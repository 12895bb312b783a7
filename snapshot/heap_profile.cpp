#include "snapshot/heap_profile.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace forerun {
namespace {

void write(ByteWriter& out, const HeapAmount& amount) {
  out.uleb(amount.samples);
  out.fixed(amount.objects);
  out.fixed(amount.bytes);
}

void write(ByteWriter& out, const Cohorts& cohorts) {
  out.uleb(cohorts.size());
  for (const auto& [cohort, sums] : cohorts) {
    out.fixed(cohort);
    write(out, sums.amount);
    for (const double sum : {sums.lifetime_seconds, sums.exposure, sums.hits, sums.max_weight})
      out.fixed(sum);
  }
}

void write(ByteWriter& out, const HeapEvents& events) {
  for (const HeapAmount& amount : {events.allocated, events.left_over, events.lost_track})
    write(out, amount);
  write(out, events.ended);
}

template <typename Value>
void write(ByteWriter& out, const HashMap<HeapContext, Value>& table) {
  std::map<HeapContext, const Value*> sorted;
  for (const auto& [context, value] : table) sorted.emplace(context, &value);
  out.uleb(sorted.size());
  for (const auto& [context, value] : sorted) {
    out.uleb(index_of(context.stack));
    out.fixed(context.allocator);
    write(out, *value);
  }
}

void read(ByteReader& in, double& sum) {
  // Far above any real sum, and low enough that adding and multiplying cannot overflow.
  constexpr double kLargest = 1e60;
  sum = in.fixed<double>();
  if (std::isnan(sum) || sum < 0 || sum > kLargest) in.fail_at("has an impossible heap statistic");
}

void read(ByteReader& in, HeapAmount& amount) {
  amount.samples = in.uleb();
  read(in, amount.objects);
  read(in, amount.bytes);
}

void read(ByteReader& in, Cohorts& cohorts) {
  for (uint64_t left = in.uleb(); left > 0; --left) {
    CohortSums& sums = cohorts[in.fixed<Cohort>()];
    read(in, sums.amount);
    for (double* sum : {&sums.lifetime_seconds, &sums.exposure, &sums.hits, &sums.max_weight})
      read(in, *sum);
  }
}

void read(ByteReader& in, HeapEvents& events) {
  for (HeapAmount* amount : {&events.allocated, &events.left_over, &events.lost_track})
    read(in, *amount);
  read(in, events.ended);
}

template <typename Value>
void read(ByteReader& in, const StackTable& stacks, HashMap<HeapContext, Value>& table) {
  for (uint64_t left = in.uleb(); left > 0; --left) {
    const HeapContext context{stacks.read_stack_id(in), in.fixed<AllocatorKind>()};
    if (context.allocator > AllocatorKind::kOperatorNew) in.fail_at("has an unknown allocator");
    read(in, table[context]);
  }
}

}  // namespace

HeapAmount& HeapAmount::operator+=(const HeapAmount& other) {
  samples += other.samples;
  objects += other.objects;
  bytes += other.bytes;
  return *this;
}

Cohort Cohort::of_live(uint64_t size) { return {static_cast<uint8_t>(std::bit_width(size))}; }

// Each class of lifetimes spans a factor of four, from a millisecond up.
Cohort Cohort::of_ended(uint64_t size, double lifetime_seconds) {
  const auto milliseconds = static_cast<uint64_t>(lifetime_seconds * 1000);
  return {of_live(size).size_class,
          static_cast<uint8_t>(1 + (std::bit_width(milliseconds) + 1) / 2)};
}

CohortSums& CohortSums::operator+=(const CohortSums& other) {
  amount += other.amount;
  lifetime_seconds += other.lifetime_seconds;
  exposure += other.exposure;
  hits += other.hits;
  max_weight = std::max(max_weight, other.max_weight);
  return *this;
}

void add_cohorts(Cohorts& sum, const Cohorts& other) {
  for (const auto& [cohort, sums] : other) sum[cohort] += sums;
}

HeapEvents& HeapEvents::operator+=(const HeapEvents& other) {
  allocated += other.allocated;
  add_cohorts(ended, other.ended);
  left_over += other.left_over;
  lost_track += other.lost_track;
  return *this;
}

HeapAmount HeapTotals::live_amount() const {
  HeapAmount amount;
  for (const auto& [cohort, sums] : live) amount += sums.amount;
  return amount;
}

HeapTotals& HeapTotals::operator+=(const HeapTotals& other) {
  HeapEvents::operator+=(other);
  add_cohorts(live, other.live);
  return *this;
}

void HeapProfile::add(const HeapProfile& other) {
  if (other.empty()) return;
  const StackTable::Renumbering here = stacks.add(other.stacks);
  const auto renumber = [&](HeapContext context) {
    return HeapContext{here.stacks[index_of(context.stack)], context.allocator};
  };
  for (const auto& [context, added] : other.events) events[renumber(context)] += added;
  for (const auto& [process, census] : other.censuses) {
    const auto [known, is_new] = censuses.try_emplace(process);
    if (!is_new && known->second.sequence >= census.sequence) continue;
    known->second = {census.sequence};
    for (const auto& [context, cohorts] : census.live)
      known->second.live.emplace(renumber(context), cohorts);
  }
}

std::map<HeapContext, HeapTotals> HeapProfile::totals() const {
  std::map<HeapContext, HeapTotals> sums;
  for (const auto& [context, happened] : events) sums[context].HeapEvents::operator+=(happened);
  for (const auto& [process, census] : censuses) {
    for (const auto& [context, cohorts] : census.live) add_cohorts(sums[context].live, cohorts);
  }
  return sums;
}

std::string HeapProfile::encode() const {
  ByteWriter out;
  stacks.encode(out);
  write(out, events);
  out.uleb(censuses.size());
  for (const auto& [process, census] : censuses) {
    out.fixed(process);
    out.uleb(census.sequence);
    write(out, census.live);
  }
  return std::move(out).data();
}

HeapProfile HeapProfile::decode(ByteReader in) {
  HeapProfile profile{StackTable::decode(in)};
  read(in, profile.stacks, profile.events);
  for (uint64_t left = in.uleb(); left > 0; --left) {
    HeapCensus& census = profile.censuses[in.fixed<uint64_t>()];
    census.sequence = in.uleb();
    read(in, profile.stacks, census.live);
  }
  return profile;
}

}  // namespace forerun
