// Which original snapshots a sum holds, so that none of them is ever counted twice.
#pragma once

#include <chrono>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "snapshot/snapshot.h"

namespace forerun {

// A snapshot as a host wrote it.
struct Origin {
  using Key = std::pair<uint64_t, uint64_t>;

  Snapshot::Time end;
  Key key;  // A hash of its id.
  std::chrono::nanoseconds length{};

  auto operator<=>(const Origin&) const = default;
};

struct Origins {
  std::vector<Origin> snapshots;
  std::set<std::string> hosts;

  static Origins of(const Snapshot& original);
  void add(const Origins& other);

  // When the first and the last of them ended. There must be one.
  std::pair<Snapshot::Time, Snapshot::Time> ends() const;

  std::string encode() const;
  static Origins decode(ByteReader in);
};

// Rejects times so far off that their differences would overflow.
Snapshot::Time read_time(ByteReader& in);

// Sums cannot be taken apart, so each is used whole or not at all.
struct SumChoice {
  struct Omission {
    size_t sum;
    size_t snapshots;  // How many that were wanted, and that no chosen sum holds.
  };

  std::vector<size_t> chosen;
  std::vector<Omission> overlapping;  // These share snapshots with a chosen sum.
  std::vector<Omission> straddling;   // These also hold snapshots that are too old.
};

// Chooses sums that share no snapshot and hold none that ended before `oldest`, and that between
// them hold as many as a greedy search finds. The order of `sums` does not change what is held.
SumChoice choose_sums(std::span<const Origins* const> sums, Snapshot::Time oldest);

}  // namespace forerun
