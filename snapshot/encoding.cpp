#include "snapshot/encoding.h"

#include <xxhash.h>
#include <zstd.h>

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/limits.h"
#include "snapshot/counts_encoding.h"

namespace forerun {
namespace {

constexpr std::string_view kMagic = "FORERUN\x1a";
constexpr int kCompressionLevel = 3;
constexpr uint64_t kMaxSectionBytes = uint64_t{1} << 31;

// A reader skips the kinds from kEnd on, which only a later version writes.
enum class Section : uint8_t { kHeader = 1, kBinary, kOrigins, kTimedStacks, kHeap, kEnd };

std::string compress(const std::string& raw) {
  if (raw.size() > kMaxSectionBytes) fail("a snapshot cannot hold a section larger than 2 GiB");
  std::string packed(ZSTD_compressBound(raw.size()), '\0');
  packed.resize(
      ZSTD_compress(packed.data(), packed.size(), raw.data(), raw.size(), kCompressionLevel));
  return packed;
}

std::string decompress(Bytes packed, const std::string& name) {
  const uint64_t size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  if (size > std::min(kMaxSectionBytes, largest_expansion_of(packed.size())))
    fail("{} has a corrupt section, which claims an impossible size", name);
  std::string raw(size, '\0');
  if (ZSTD_decompress(raw.data(), raw.size(), packed.data(), packed.size()) != size)
    fail("{} has a corrupt section", name);
  return raw;
}

std::string encode_binary(const std::string& build_id, const BinarySamples& samples) {
  ByteWriter out;
  out.sized_string(build_id);
  out.sized_string(samples.path);
  out.raw(compress(encode_counts(samples.by_method)));
  return std::move(out).data();
}

// Kept apart from a sum until all of it is known to be sound.
struct DecodedPart {
  Snapshot rest;
  std::map<std::string, std::vector<StoredCounts>> counts;  // By build id.
};

void decode_binary(ByteReader in, const std::string& name, const BuildIdFilter& is_wanted,
                   DecodedPart& part) {
  const std::string build_id(in.sized_string());
  part.rest.binaries[build_id].path = in.sized_string();
  if (!is_wanted(build_id)) return;
  const std::string raw = decompress(in.bytes(in.remaining()), name);
  part.counts[build_id] = decode_counts({as_bytes(raw), name});
}

std::string encode_header(const Snapshot& snapshot) {
  ByteWriter out;
  out.sized_string(snapshot.id);
  out.sized_string(snapshot.host);
  for (const Snapshot::Time time : {snapshot.begin, snapshot.end})
    out.sleb(time.time_since_epoch().count());
  out.uleb(snapshot.counters.size());
  for (const auto& [name, count] : snapshot.counters) {
    out.sized_string(name);
    out.uleb(count);
  }
  return std::move(out).data();
}

void decode_header(ByteReader in, Snapshot& snapshot) {
  snapshot.id = in.sized_string();
  snapshot.host = in.sized_string();
  for (Snapshot::Time* time : {&snapshot.begin, &snapshot.end}) *time = read_time(in);
  if (snapshot.end < snapshot.begin) in.fail_at("ends before it begins");
  for (uint64_t left = in.uleb(); left > 0; --left) {
    const std::string name(in.sized_string());
    snapshot.counters[name] = in.uleb();
  }
}

// `origins` is null for an original.
std::string encode_sections(const Snapshot& snapshot, const Origins* origins) {
  ByteWriter out;
  const auto add = [&out](Section kind, const std::string& content) {
    out.fixed(kind);
    out.sized_string(content);
  };
  add(Section::kHeader, encode_header(snapshot));
  if (origins != nullptr) add(Section::kOrigins, origins->encode());
  for (const auto& [build_id, samples] : snapshot.binaries)
    add(Section::kBinary, encode_binary(build_id, samples));
  if (!snapshot.timed.times.empty()) add(Section::kTimedStacks, compress(snapshot.timed.encode()));
  if (!snapshot.heap.empty()) add(Section::kHeap, compress(snapshot.heap.encode()));
  return std::move(out).data();
}

void for_each_section(Bytes sections, const std::string& name, const auto& visit) {
  for (ByteReader in(sections, name); !in.at_end();) {
    const auto kind = in.fixed<Section>();
    visit(kind, ByteReader(in.bytes(in.uleb()), name));
  }
}

DecodedPart decode_sections(Bytes sections, const std::string& name,
                            const BuildIdFilter& is_wanted) {
  DecodedPart part;
  Snapshot& snapshot = part.rest;
  for_each_section(sections, name, [&](Section kind, ByteReader section) {
    if (kind == Section::kHeader) decode_header(section, snapshot);
    if (kind == Section::kBinary) decode_binary(section, name, is_wanted, part);
    if (kind == Section::kTimedStacks && is_wanted(kTimedStacksId)) {
      const std::string raw = decompress(section.bytes(section.remaining()), name);
      snapshot.timed = TimedStacks::decode({as_bytes(raw), name});
    }
    if (kind == Section::kHeap && is_wanted(kHeapProfileId)) {
      const std::string raw = decompress(section.bytes(section.remaining()), name);
      snapshot.heap = HeapProfile::decode({as_bytes(raw), name});
    }
  });
  return part;
}

// The wrapping of a part's sections. `is_last` gives away a file that was cut between two parts.
struct Frame {
  Bytes sections;
  bool is_last;
  uint64_t checksum;
};

std::string write_frame(const std::string& sections, bool is_last) {
  ByteWriter out;
  out.raw(kMagic);
  out.fixed(kSnapshotVersion);
  out.fixed<uint8_t>(is_last);
  out.sized_string(sections);
  out.fixed<uint64_t>(XXH3_64bits(out.data().data(), out.size()));
  return std::move(out).data();
}

// `in` reads `file`, and is at the frame's start.
Frame read_frame(ByteReader& in, Bytes file, const std::string& name) {
  const size_t begin = in.position();
  if (as_text(in.bytes(kMagic.size())) != kMagic) {
    if (begin == 0) fail("{} is not a forerun snapshot", name);
    in.fail_at("is corrupt");
  }
  if (const auto version = in.fixed<uint32_t>(); version != kSnapshotVersion) {
    fail("{} has format version {}, and this forerun reads only version {}: upgrade it", name,
         version, kSnapshotVersion);
  }
  const bool is_last = in.fixed<uint8_t>() != 0;
  const Bytes sections = in.bytes(in.uleb());
  const uint64_t checksum = XXH3_64bits(&file[begin], in.position() - begin);
  if (in.fixed<uint64_t>() != checksum) fail("{} is corrupt: its checksum does not match", name);
  return {sections, is_last, checksum};
}

SnapshotPart describe_part(const Frame& frame, size_t offset, const std::string& name) {
  SnapshotPart part{.offset = offset, .checksum = frame.checksum};
  std::optional<Snapshot> header;
  std::optional<Origins> origins;
  for_each_section(frame.sections, name, [&](Section kind, ByteReader section) {
    if (kind == Section::kHeader) decode_header(section, header.emplace());
    if (kind == Section::kOrigins) origins = Origins::decode(section);
    part.has_unknown_sections |= kind >= Section::kEnd;
  });
  if (!header) fail("{} has no header", name);
  part.origins = origins ? std::move(*origins) : Origins::of(*header);
  return part;
}

}  // namespace

std::string encode_snapshot(const Snapshot& snapshot) {
  return write_frame(encode_sections(snapshot, nullptr), true);
}

std::string encode_merged_part(const Snapshot& sum, const Origins& origins, bool is_last) {
  return write_frame(encode_sections(sum, &origins), is_last);
}

std::vector<SnapshotPart> list_parts(Bytes file, const std::string& name) {
  std::vector<SnapshotPart> parts;
  ByteReader in(file, name);
  for (bool is_last = false; !is_last || !in.at_end();) {
    const size_t offset = in.position();
    const Frame frame = read_frame(in, file, name);
    parts.push_back(describe_part(frame, offset, name));
    is_last = frame.is_last;
  }
  return parts;
}

void add_part(Snapshot& sum, Bytes file, const SnapshotPart& part, const std::string& name,
              const BuildIdFilter& is_wanted) {
  ByteReader in(file, name);
  in.bytes(part.offset);
  const Frame frame = read_frame(in, file, name);
  if (frame.checksum != part.checksum) fail("{} changed while it was being read", name);
  auto [rest, counts] = decode_sections(frame.sections, name, is_wanted);
  if (sum.id.empty()) std::tie(sum.id, sum.host) = std::tie(rest.id, rest.host);
  sum.add(std::move(rest));
  for (const auto& [build_id, by_method] : counts) {
    for (const StoredCounts& stored : by_method) stored.add_to(sum.binaries[build_id].by_method);
  }
}

Snapshot decode_snapshot(Bytes file, const std::string& name, const BuildIdFilter& is_wanted) {
  Snapshot sum;
  for (const SnapshotPart& part : list_parts(file, name))
    add_part(sum, file, part, name, is_wanted);
  return sum;
}

}  // namespace forerun
