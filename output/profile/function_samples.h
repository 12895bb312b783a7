#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "symbolize/frame.h"

namespace forerun {

// Bits of a context's attributes, as the file formats number them.
inline constexpr uint32_t kWasInlined = 1;
inline constexpr uint32_t kShouldBeInlined = 2;
inline constexpr uint32_t kCopiedIntoBase = 4;

struct BodyCount {
  Location location;
  uint64_t count = 0;
};

struct CallCount {
  Location location;
  Name callee = nullptr;
  uint64_t count = 0;
};

// The counts of one function in one context. A location with a count of zero is known to be cold;
// an absent one is unknown.
class FunctionSamples {
 public:
  uint64_t total = 0;
  uint64_t head = 0;  // How often it was entered.
  uint64_t checksum = 0;
  uint32_t attributes = 0;

  // By location. None of the methods below changes `total` unless it says so.
  std::span<const BodyCount> body() const { return body_; }
  uint64_t body_sum() const;
  uint64_t& count_at(Location location);
  // `counts` is sorted by location and has each location once.
  void add_counts(std::span<const BodyCount> counts);

  std::span<const CallCount> calls() const { return calls_; }
  std::span<const CallCount> calls_at(Location location) const;
  uint64_t calls_to(Location location, Name callee) const;
  void add_call(Location location, Name callee, uint64_t count);
  // Also adds the call to its location's count and to the total. `callee` may be null.
  void count_call(Location location, Name callee, uint64_t count);
  // Takes the call out of its location's count and out of the total.
  void remove_call(Location location, Name callee);
  // No location ran less often than the calls that it made.
  void raise_counts_to_calls();
  // Returns the sum of what it added.
  uint64_t raise_counts_to(uint64_t least);
  // Also scales `total` and `head`. No count becomes zero.
  void scale(double factor);

  // `head` or, where no entry was seen, the first location's count.
  uint64_t estimated_entries() const;

  // Adds everything but the attributes.
  void add(const FunctionSamples& other);

 private:
  std::vector<BodyCount> body_;
  std::vector<CallCount> calls_;
};

}  // namespace forerun
