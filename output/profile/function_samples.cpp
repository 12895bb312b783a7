#include "output/profile/function_samples.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace forerun {

uint64_t FunctionSamples::body_sum() const {
  uint64_t sum = 0;
  for (const BodyCount& entry : body_) sum += entry.count;
  return sum;
}

uint64_t& FunctionSamples::count_at(Location location) {
  auto entry = std::ranges::lower_bound(body_, location, {}, &BodyCount::location);
  if (entry == body_.end() || entry->location != location) entry = body_.insert(entry, {location});
  return entry->count;
}

void FunctionSamples::add_counts(std::span<const BodyCount> counts) {
  if (body_.empty()) return body_.assign(counts.begin(), counts.end());
  std::vector<BodyCount> missing;
  auto own = body_.begin();
  for (const BodyCount& entry : counts) {
    while (own != body_.end() && own->location < entry.location) ++own;
    if (own != body_.end() && own->location == entry.location) {
      own->count += entry.count;
    } else {
      missing.push_back(entry);
    }
  }
  if (missing.empty()) return;
  std::vector<BodyCount> merged(body_.size() + missing.size());
  std::ranges::merge(body_, missing, merged.begin(), {}, &BodyCount::location,
                     &BodyCount::location);
  body_ = std::move(merged);
}

std::span<const CallCount> FunctionSamples::calls_at(Location location) const {
  return std::ranges::equal_range(calls_, location, {}, &CallCount::location);
}

uint64_t FunctionSamples::calls_to(Location location, Name callee) const {
  const std::span<const CallCount> here = calls_at(location);
  const auto call = std::ranges::find(here, callee, &CallCount::callee);
  return call != here.end() ? call->count : 0;
}

void FunctionSamples::add_call(Location location, Name callee, uint64_t count) {
  const auto here = std::ranges::equal_range(calls_, location, {}, &CallCount::location);
  if (here.empty()) count_at(location);
  auto call = std::ranges::find(here, callee, &CallCount::callee);
  if (call == here.end()) call = calls_.insert(call, {location, callee});
  call->count += count;
}

void FunctionSamples::count_call(Location location, Name callee, uint64_t count) {
  count_at(location) += count;
  total += count;
  if (callee != nullptr) add_call(location, callee, count);
}

void FunctionSamples::remove_call(Location location, Name callee) {
  const auto entry = std::ranges::lower_bound(body_, location, {}, &BodyCount::location);
  if (entry == body_.end() || entry->location != location) return;
  const uint64_t removed = std::min(calls_to(location, callee), entry->count);
  entry->count -= removed;
  total -= std::min(removed, total);
  const bool is_spent = entry->count == 0;
  if (is_spent) body_.erase(entry);
  std::erase_if(calls_, [&](const CallCount& call) {
    return call.location == location && (is_spent || call.callee == callee);
  });
}

void FunctionSamples::raise_counts_to_calls() {
  for (BodyCount& entry : body_) {
    uint64_t made = 0;
    for (const CallCount& call : calls_at(entry.location)) made += call.count;
    entry.count = std::max(entry.count, made);
  }
}

uint64_t FunctionSamples::raise_counts_to(uint64_t least) {
  uint64_t added = 0;
  for (BodyCount& entry : body_) {
    if (entry.count < least) added += least - std::exchange(entry.count, least);
  }
  return added;
}

void FunctionSamples::scale(double factor) {
  const auto scale_one = [factor](uint64_t& count) {
    constexpr double kLargest = 0x1p63;
    const double scaled = std::round(static_cast<double>(count) * factor);
    if (count > 0) count = static_cast<uint64_t>(std::clamp(scaled, 1.0, kLargest));
  };
  scale_one(total);
  scale_one(head);
  for (BodyCount& entry : body_) scale_one(entry.count);
  for (CallCount& call : calls_) scale_one(call.count);
}

uint64_t FunctionSamples::estimated_entries() const {
  if (head > 0) return head;
  if (!body_.empty() && body_.front().count > 0) return body_.front().count;
  return total > 0 ? 1 : 0;
}

void FunctionSamples::add(const FunctionSamples& other) {
  if (checksum == 0) checksum = other.checksum;
  total += other.total;
  head += other.head;
  add_counts(other.body_);
  for (const CallCount& call : other.calls_) add_call(call.location, call.callee, call.count);
}

}  // namespace forerun
