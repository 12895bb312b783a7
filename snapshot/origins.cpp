#include "snapshot/origins.h"

#include <xxhash.h>

#include <algorithm>
#include <tuple>

#include "base/hash_map.h"

namespace forerun {
namespace {

constexpr int64_t kLatestTimeNs = int64_t{1} << 62;  // In the year 2116.

using KeySet = HashSet<Origin::Key>;

size_t count_missing(const Origins& sum, const KeySet& from) {
  return std::ranges::count_if(sum.snapshots,
                               [&](const Origin& origin) { return !from.contains(origin.key); });
}

// First the sums that hold the most of what cannot be had singly, then the largest.
void sort_by_need(std::vector<size_t>& indexes, std::span<const Origins* const> sums) {
  KeySet single;
  for (const size_t index : indexes) {
    if (sums[index]->snapshots.size() == 1) single.insert(sums[index]->snapshots[0].key);
  }
  std::vector<std::pair<size_t, size_t>> need(sums.size());
  for (const size_t index : indexes)
    need[index] = {count_missing(*sums[index], single), sums[index]->snapshots.size()};
  std::ranges::stable_sort(indexes, [&](size_t left, size_t right) {
    return std::tie(need[right], sums[left]->snapshots) <
           std::tie(need[left], sums[right]->snapshots);
  });
}

// Counts each snapshot for only one sum, by adding it to `accounted`.
std::vector<SumChoice::Omission> omissions(const std::vector<size_t>& indexes,
                                           std::span<const Origins* const> sums,
                                           Snapshot::Time oldest, KeySet& accounted) {
  std::vector<SumChoice::Omission> result;
  for (const size_t index : indexes) {
    size_t count = 0;
    for (const Origin& origin : sums[index]->snapshots)
      count += origin.end >= oldest && accounted.insert(origin.key).second;
    if (count > 0) result.push_back({index, count});
  }
  return result;
}

}  // namespace

Origins Origins::of(const Snapshot& original) {
  const XXH128_hash_t hash = XXH3_128bits(original.id.data(), original.id.size());
  const auto length = std::max(original.end - original.begin, std::chrono::nanoseconds(0));
  return {{{original.end, {hash.low64, hash.high64}, length}}, {original.host}};
}

void Origins::add(const Origins& other) {
  snapshots.append_range(other.snapshots);
  hosts.insert(other.hosts.begin(), other.hosts.end());
}

std::pair<Snapshot::Time, Snapshot::Time> Origins::ends() const {
  const auto [first, last] = std::ranges::minmax(snapshots, {}, &Origin::end);
  return {first.end, last.end};
}

std::string Origins::encode() const {
  std::vector<Origin> sorted = snapshots;
  std::ranges::sort(sorted);
  ByteWriter out;
  out.uleb(sorted.size());
  for (const Origin& origin : sorted) {
    out.sleb(origin.end.time_since_epoch().count());
    out.fixed(origin.key.first);
    out.fixed(origin.key.second);
    out.sleb(origin.length.count());
  }
  for (const std::string& host : hosts) out.sized_string(host);
  return std::move(out).data();
}

Origins Origins::decode(ByteReader in) {
  Origins origins;
  for (uint64_t left = in.uleb(); left > 0; --left) {
    origins.snapshots.push_back({read_time(in),
                                 {in.fixed<uint64_t>(), in.fixed<uint64_t>()},
                                 read_time(in).time_since_epoch()});
  }
  while (!in.at_end()) origins.hosts.emplace(in.sized_string());
  return origins;
}

Snapshot::Time read_time(ByteReader& in) {
  const int64_t nanoseconds = in.sleb();
  if (nanoseconds < 0 || nanoseconds >= kLatestTimeNs) in.fail_at("has an impossible time");
  return Snapshot::Time(std::chrono::nanoseconds(nanoseconds));
}

SumChoice choose_sums(std::span<const Origins* const> sums, Snapshot::Time oldest) {
  std::vector<size_t> recent, overlapping, straddling;
  for (size_t index = 0; index < sums.size(); ++index) {
    if (sums[index]->snapshots.empty()) continue;
    const auto [first, last] = sums[index]->ends();
    if (last >= oldest) (first >= oldest ? recent : straddling).push_back(index);
  }
  sort_by_need(recent, sums);

  SumChoice choice;
  KeySet held;
  for (const size_t index : recent) {
    const Origins& sum = *sums[index];
    if (count_missing(sum, held) < sum.snapshots.size()) {
      overlapping.push_back(index);
      continue;
    }
    choice.chosen.push_back(index);
    for (const Origin& origin : sum.snapshots) held.insert(origin.key);
  }
  choice.overlapping = omissions(overlapping, sums, oldest, held);
  choice.straddling = omissions(straddling, sums, oldest, held);
  return choice;
}

}  // namespace forerun
