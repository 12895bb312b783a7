// What a CodeReader and the CodeParser in its sandbox say to each other. Both are one program, so
// values travel as they lie in memory.
#pragma once

#include <span>
#include <vector>

#include "base/bytes.h"

namespace forerun {

// A request is a CodeRequest and an array of file offsets. The file's descriptor comes with it.
enum class CodeQuestion : uint32_t {
  kSummary,       // Build id, whether it can have a profile, two arrays of SegmentPlace.
  kFunction,      // Array of uop.
  kUnwindBlocks,  // For each offset, an array of BlockRow. The blocks are consecutive.
  kSites,         // Array of CodeSite.
  kStraightRuns,  // The same, with straight_bytes.
  kTextHashes,    // For each offset, a text_hashes.
  kForget,
  kRoundingMode,  // Whether the file can set it.
};

struct CodeRequest {
  CodeQuestion question;
  uint32_t file;
};

template <typename T>
void write_array(ByteWriter& out, std::span<const T> values) {
  static_assert(std::is_trivially_copyable_v<T>);
  out.uleb(values.size());
  out.raw({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
}

template <typename T>
std::vector<T> read_array(ByteReader& in, size_t max_count) {
  const uint64_t count = in.uleb();
  if (count > max_count) in.fail_at("has too many entries");
  const Bytes bytes = in.bytes(count * sizeof(T));
  std::vector<T> values(count);
  if (count > 0) std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

}  // namespace forerun
