#include <algorithm>
#include <bit>
#include <cstring>
#include <ranges>

#include "base/bytes.h"
#include "output/heap/memprof.h"

namespace forerun {
namespace {

constexpr uint64_t kMagic = 0x8169666f72706cff;
constexpr uint64_t kContainerVersion = 12, kHasMemProf = uint64_t{1} << 62;
constexpr uint64_t kMemProfVersion = 3;
// AllocCount, TotalSize, TotalLifetime and TotalLifetimeAccessDensity.
constexpr uint64_t kSchema[] = {1, 5, 10, 23};

// All stacks in one array. Each is its length and its frames, innermost first, and a negative entry
// skips forward to a tail that another stack holds. So it is built from its end.
class StackArray {
 public:
  void add(const std::vector<CallId>& calls) {
    if (starts_.contains(calls)) return;
    uint32_t tail = 0;  // Positions count from the array's end, where the last entry has 1.
    for (const CallId call : std::views::reverse(calls)) {
      uint32_t& position = frames_[{tail, call}];
      if (position == 0) {
        continue_with(tail);
        position = prepend(index_of(call));
      }
      tail = position;
    }
    continue_with(tail);
    starts_.emplace(calls, prepend(calls.size()));
  }

  // Once all have been added.
  uint32_t id_of(const std::vector<CallId>& calls) const {
    return reversed_.size() - starts_.at(calls);
  }
  void write(ByteWriter& out) const {
    for (const uint32_t entry : std::views::reverse(reversed_)) out.fixed(entry);
  }

 private:
  uint32_t prepend(uint32_t entry) {
    reversed_.push_back(entry);
    return reversed_.size();
  }
  void continue_with(uint32_t tail) {
    if (tail != 0 && tail != reversed_.size()) prepend(tail - (reversed_.size() + 1));
  }

  std::vector<uint32_t> reversed_;
  HashMap<std::pair<uint32_t, CallId>, uint32_t> frames_;  // By their caller's position.
  HashMap<std::vector<CallId>, uint32_t> starts_;
};

// A file whose headers hold the offsets of what follows them.
class IndexedFile : public ByteWriter {
 public:
  enum class Slot : size_t {};

  void words(std::initializer_list<uint64_t> values) {
    for (const uint64_t value : values) fixed(value);
  }
  Slot reserve() {
    words({0});
    return Slot{size() - sizeof(uint64_t)};
  }
  void point_here(Slot slot) { offsets_.emplace_back(slot, size()); }

  std::string finish() && {
    std::string bytes = std::move(*this).data();
    for (const auto& [slot, offset] : offsets_)
      std::memcpy(&bytes[static_cast<size_t>(slot)], &offset, sizeof offset);
    return bytes;
  }

 private:
  std::vector<std::pair<Slot, uint64_t>> offsets_;
};

std::string encode_record(const MemProfRecord& record, const StackArray& stacks) {
  ByteWriter out;
  out.fixed<uint64_t>(record.allocations.size());
  for (const AllocationContext* context : record.allocations) {
    const MemInfo info = MemInfo::of(context->evidence);
    out.fixed(stacks.id_of(context->calls));
    out.fixed(info.count);
    for (const uint64_t sum : {info.bytes, info.lifetime_ms, info.density_hundredths})
      out.fixed(sum);
  }
  out.fixed<uint64_t>(record.call_sites.size());
  for (const std::vector<CallId>& site : record.call_sites) out.fixed(stacks.id_of(site));
  return std::move(out).data();
}

// LLVM's on-disk hash table: the buckets, and then their offsets, to which `table` points.
void write_records(IndexedFile& out, const std::map<Guid, MemProfRecord>& records,
                   const StackArray& stacks, IndexedFile::Slot table) {
  std::vector<std::vector<const MemProfRecord*>> buckets(std::bit_ceil(records.size()));
  for (const auto& [guid, record] : records)
    buckets[static_cast<uint64_t>(guid) % buckets.size()].push_back(&record);
  std::vector<uint64_t> offsets;
  for (const std::vector<const MemProfRecord*>& bucket : buckets) {
    offsets.push_back(bucket.empty() ? 0 : out.size());
    if (!bucket.empty()) out.fixed<uint16_t>(bucket.size());
    for (const MemProfRecord* record : bucket) {
      const auto key = static_cast<uint64_t>(record->function->guid);
      const std::string data = encode_record(*record, stacks);
      out.words({key, sizeof key, data.size(), key});
      out.raw(data);
    }
  }
  out.raw(std::string(-out.size() % sizeof(uint64_t), '\0'));
  out.point_here(table);
  out.words({buckets.size(), records.size()});
  for (const uint64_t offset : offsets) out.fixed(offset);
}

void write_memprof_section(IndexedFile& out, const AllocationContexts& contexts) {
  const std::map<Guid, MemProfRecord> records = file_by_function(contexts);
  StackArray stacks;
  for (const AllocationContext& context : contexts.contexts) stacks.add(context.calls);
  for (const auto& [guid, record] : records) {
    for (const std::vector<CallId>& site : record.call_sites) stacks.add(site);
  }

  out.fixed(kMemProfVersion);
  const IndexedFile::Slot stack_array = out.reserve(), buckets = out.reserve(),
                          table = out.reserve();
  out.words({std::size(kSchema)});
  out.fixed(kSchema);
  for (const SourceCall& call : contexts.calls) {
    out.fixed(call.function->guid);
    out.fixed(call.line_offset);
    out.fixed(call.column);
    out.fixed(call.is_inlined);
  }
  out.point_here(stack_array);
  stacks.write(out);
  out.point_here(buckets);
  write_records(out, records, stacks, table);
}

}  // namespace

std::string encode_memprof(const AllocationContexts& contexts) {
  IndexedFile out;
  out.words({kMagic, kContainerVersion | kHasMemProf, 0, 0});
  const IndexedFile::Slot counters = out.reserve(), memprof = out.reserve(),
                          binary_ids = out.reserve();
  out.words({0});  // No temporal traces.
  const IndexedFile::Slot vtable_names = out.reserve();
  out.words({6, 0, 0, 0, 0, 0, 0, 0});  // An empty summary, of six fields.
  out.point_here(counters);
  out.words({1, 0, 0});  // One empty bucket.
  out.point_here(memprof);
  write_memprof_section(out, contexts);
  for (const IndexedFile::Slot empty_list : {binary_ids, vtable_names}) {
    out.point_here(empty_list);
    out.words({0});
  }
  return std::move(out).finish();
}

}  // namespace forerun
