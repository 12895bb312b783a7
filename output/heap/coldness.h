// What a context's sums say about the two things by which clang calls it cold.
#pragma once

#include <chrono>

#include "snapshot/heap_profile.h"

namespace forerun {

// Clang's defaults. Density is in accesses per byte per second.
inline constexpr double kColdDensity = 0.05;
inline constexpr std::chrono::duration<double> kColdLifetime{200};

enum class Coldness : uint8_t {
  kCold,
  kShortLived,
  kBusy,
  kUndecided,  // Long-lived, with too little evidence.
  kUntracked,  // The frees of its objects were not all watched.
};

// Like clang's, these are means over objects, whatever their sizes.
struct HeapEvidence {
  HeapAmount amount;
  double lifetime_seconds = 0;
  double density = 0;
  double density_bound = 0;  // With 95% confidence. Infinite if nothing is known.
  bool is_tracked = false;

  static HeapEvidence of(const HeapTotals& totals);
  Coldness coldness(std::chrono::duration<double> cold_lifetime) const;
  // For an undecided context, how many times as many traces could show it to be cold.
  double shortfall() const { return (density_bound - density) / (kColdDensity - density); }
};

}  // namespace forerun
