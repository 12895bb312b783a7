#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <vector>

#include "base/bytes.h"
#include "base/hash_map.h"
#include "daemon/import/recording.h"

namespace forerun::perf {

// Which fields a record has depends on the attributes of the event that produced it. A `body` is a
// record without its header.
class EventLayouts {
 public:
  // `ids` is the array of the kernel's ids for this event.
  void add(Bytes attributes, Bytes ids);

  // Returns the sample's time.
  uint64_t read_sample(Bytes body, RecordedSample& sample) const;
  // For any other record from the kernel. Zero if it has none.
  uint64_t time_of(Bytes body) const;

 private:
  const perf_event_attr& first() const;
  const perf_event_attr& by_id(Bytes body, size_t offset) const;

  std::vector<perf_event_attr> events_;
  HashMap<uint64_t, size_t> by_id_;
};

}  // namespace forerun::perf
