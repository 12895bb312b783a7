// The snapshot file format, which docs/formats.md describes.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "snapshot/origins.h"
#include "snapshot/snapshot.h"

namespace forerun {

inline constexpr uint32_t kSnapshotVersion = 1;

std::string encode_snapshot(const Snapshot& snapshot);
// A merged file is a run of these. An original file is one part.
std::string encode_merged_part(const Snapshot& sum, const Origins& origins, bool is_last);

// Whether to read a binary's counts. One that is not wanted is still listed, with its path.
using BuildIdFilter = std::function<bool(const std::string& build_id)>;
// The timed stacks span binaries, so the filter is asked about them under this name.
inline constexpr char kTimedStacksId[] = "timed stacks";
inline constexpr char kHeapProfileId[] = "heap profile";  // Likewise.

struct SnapshotPart {
  uint64_t offset = 0;
  uint64_t checksum = 0;
  Origins origins;
  bool has_unknown_sections = false;
};

// These throw an Error that names `name` unless `file` is whole and of a known version.

// Checks the file without decoding its counts.
std::vector<SnapshotPart> list_parts(Bytes file, const std::string& name);
// Leaves `sum` as it was if the part is unsound. An empty sum takes its id and host.
void add_part(Snapshot& sum, Bytes file, const SnapshotPart& part, const std::string& name,
              const BuildIdFilter& is_wanted);
// The sum of all the parts.
Snapshot decode_snapshot(Bytes file, const std::string& name, const BuildIdFilter& is_wanted);

}  // namespace forerun
