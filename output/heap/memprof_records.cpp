#include <algorithm>
#include <cmath>

#include "output/heap/memprof.h"

namespace forerun {
namespace {

// Above 1000, clang would take a bound, or the lack of one, as proof of a hot context.
constexpr double kHighestDensity = 999;

uint64_t to_integer(double value) { return static_cast<uint64_t>(std::min(value, 0x1p63)); }

}  // namespace

// Rounding must not make anything cold.
MemInfo MemInfo::of(const HeapEvidence& evidence) {
  const double count = std::clamp<double>(std::round(evidence.amount.objects), 1, UINT32_MAX);
  return {static_cast<uint32_t>(count), to_integer(evidence.amount.bytes),
          to_integer(evidence.lifetime_seconds * 1000 * count),
          to_integer(std::ceil(std::min(evidence.density_bound, kHighestDensity) * 100 * count))};
}

std::map<Guid, MemProfRecord> file_by_function(const AllocationContexts& contexts) {
  std::map<Guid, MemProfRecord> records;
  const auto record_of = [&](CallId call) -> MemProfRecord& {
    const Name function = contexts.call(call).function;
    return records.try_emplace(function->guid, MemProfRecord{function}).first->second;
  };
  const auto is_outermost = [&](CallId call) { return !contexts.call(call).is_inlined; };
  for (const AllocationContext& context : contexts.contexts) {
    const auto first = context.calls.begin();
    for (auto begin = first; *begin != kOutsideCall;) {
      const auto end = std::find_if(begin, context.calls.end(), is_outermost) + 1;
      for (auto call = begin; call != end; ++call) {
        MemProfRecord& record = record_of(*call);
        if (call != first) record.call_sites.emplace(begin, end);
        if (begin == first && (record.allocations.empty() || record.allocations.back() != &context))
          record.allocations.push_back(&context);
      }
      begin = end;
    }
  }
  return records;
}

}  // namespace forerun
