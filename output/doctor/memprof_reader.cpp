#include "output/doctor/memprof_reader.h"

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "base/limits.h"

namespace forerun {
namespace {

constexpr uint64_t kHasMemProf = uint64_t{1} << 62;
constexpr size_t kMemProfOffsetAt = 40;
constexpr size_t kFrameBytes = 17;

enum Field : uint8_t { kCount = 1, kBytes = 5, kLifetime = 10, kDensity = 23, kLastField = 27 };
// The others take four bytes.
constexpr uint64_t kWideFields[] = {2, 3, 4, kBytes, kLifetime, 19, 20, kDensity, kLastField};

class Parser {
 public:
  Parser(std::string_view content, std::string_view name)
      : bytes_(as_bytes(content)), name_(name) {}

  IndexedMemProf read() && {
    const auto version = at(sizeof(uint64_t)).fixed<uint64_t>();
    file_.container_version = version & UINT32_MAX;
    if ((version & kHasMemProf) == 0) return std::move(file_);
    ByteReader in = at(at(kMemProfOffsetAt).fixed<uint64_t>());
    file_.version = in.fixed<uint64_t>();
    if (*file_.version >= kMemProfOffsetAt) file_.version = 0;  // It starts with an offset instead.
    if (!file_.is_readable()) return std::move(file_);

    stacks_ = in.fixed<uint64_t>();
    const auto [records, table] = in.fixed<std::array<uint64_t, 2>>();
    if (file_.version == 4) {
      in.fixed<uint64_t>();                               // Where static data starts.
      in.bytes(sizeof(uint64_t) * in.fixed<uint32_t>());  // The summary.
    }
    for (auto left = in.fixed<uint64_t>(); left > 0; --left) {
      schema_.push_back(in.fixed<uint64_t>());
      if (schema_.back() > kLastField) in.fail_at("has an unknown field");
    }
    frames_ = in.position();
    read_records(at(records), at(table));
    return std::move(file_);
  }

 private:
  ByteReader at(uint64_t offset) const {
    ByteReader in(bytes_, name_);
    in.bytes(offset);
    return in;
  }

  void read_records(ByteReader in, ByteReader table) {
    const auto [buckets, records] = table.fixed<std::array<uint64_t, 2>>();
    table.bytes(sizeof(uint64_t) * buckets);  // Not needed: those in use follow one another.
    for (uint64_t left = records; left > 0;) {
      for (auto in_bucket = in.fixed<uint16_t>(); in_bucket > 0 && left > 0; --in_bucket, --left) {
        const auto [hash, key_size, size, key] = in.fixed<std::array<uint64_t, 4>>();
        read_record(ByteReader(in.bytes(size), name_));
      }
    }
  }

  void read_record(ByteReader in) {
    for (auto left = in.fixed<uint64_t>(); left > 0; --left) {
      const auto stack = in.fixed<uint32_t>();
      std::array<uint64_t, kLastField + 1> values{};
      for (const uint64_t field : schema_)
        values[field] =
            std::ranges::contains(kWideFields, field) ? in.fixed<uint64_t>() : in.fixed<uint32_t>();
      // An allocation is filed under each function that it is inlined in.
      if (seen_stacks_.insert(stack).second)
        file_.allocations.push_back({read_stack(stack), values[kCount], values[kBytes],
                                     values[kLifetime], values[kDensity]});
    }
    file_.call_sites += in.fixed<uint64_t>();
  }

  std::vector<IndexedMemProf::Frame> read_stack(uint64_t index) const {
    ByteReader in = at(stacks_ + sizeof(uint32_t) * index);
    const auto depth = in.fixed<uint32_t>();
    if (depth == 0 || depth > kMostFramesInSample) in.fail_at("has a stack of impossible depth");
    std::vector<IndexedMemProf::Frame> stack(depth);
    for (IndexedMemProf::Frame& frame : stack) {
      int64_t entry = in.fixed<int32_t>();
      if (entry < 0) {  // A jump to a shared tail.
        in.bytes(sizeof(uint32_t) * (-entry - 1));
        entry = in.fixed<uint32_t>();
      }
      frame = at(frames_ + kFrameBytes * entry).fixed<IndexedMemProf::Frame>();
    }
    return stack;
  }

  Bytes bytes_;
  std::string_view name_;
  IndexedMemProf file_;
  std::vector<uint64_t> schema_;
  uint64_t frames_ = 0;
  uint64_t stacks_ = 0;
  HashSet<uint32_t> seen_stacks_;
};

}  // namespace

bool is_indexed_profile(std::string_view content) { return content.starts_with("\xfflprofi\x81"); }

IndexedMemProf read_indexed_memprof(std::string_view content, std::string_view name) {
  return Parser(content, name).read();
}

}  // namespace forerun
