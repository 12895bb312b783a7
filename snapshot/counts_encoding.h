// One binary's counts, as a snapshot stores them before compression.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "snapshot/snapshot.h"

namespace forerun {

std::string encode_counts(const std::map<Method, SampledCounts>& by_method);

// Counts that have been read and checked. They stay in flat rows, because building hash tables only
// to add them to a sum would double the time of an export.
class StoredCounts {
 public:
  struct Row {
    ContextPoint point;
    int64_t detail = 0;  // The distance to an edge's other end, or why a trace ended.
    uint64_t count = 0;

    auto operator<=>(const Row&) const = default;
  };

  explicit StoredCounts(ByteReader& in);

  void add_to(std::map<Method, SampledCounts>& sums) const;

 private:
  Method method_;
  SampledCounts totals_;  // With the contexts, and empty tables.
  std::vector<Row> ranges_, branches_, starts_, landings_, ends_;
};

std::vector<StoredCounts> decode_counts(ByteReader in);

}  // namespace forerun
