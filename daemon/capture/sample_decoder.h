#pragma once

#include <optional>
#include <vector>

#include "base/hash_map.h"
#include "daemon/capture/code_files.h"
#include "daemon/capture/statistics.h"
#include "unwind/sample.h"

namespace forerun {

// A sample_record as it came through the ring buffer.
struct RawSample {
  explicit RawSample(Bytes record);

  sample_header header;
  std::span<const code_location> frames;
  std::span<const code_location> branch_ends;  // Source, target, source, ...
  std::span<const uint64_t> kernel_frames;
};

// Turns records of either branch source into Samples.
class SampleDecoder {
 public:
  SampleDecoder(CodeFiles& files, branch_source source) : files_(files), source_(source) {}

  // The result is valid until the next call. There is none if a file that the branches run through
  // cannot be read, since its calls and returns would pass for jumps.
  // It adds the defects of hardware records that it corrects to `defects`.
  std::optional<Sample> decode(const RawSample& raw, BranchRecordCounts& defects);

  // Frees what it knows of the code in files that were closed, and the rest too if that is much.
  void forget_cold_sites();

 private:
  const CodeSite* site_at(code_location location, const RawSample& raw);
  void learn_sites(code_location needed, const RawSample& raw);
  bool add_branch(code_location source, code_location target, const RawSample& raw);
  bool has_repeated_entry(const RawSample& raw);
  bool enters_thunk(code_location source, const RawSample& raw);
  bool runs_straight(code_location from, CodeAddress to, const RawSample& raw);

  CodeFiles& files_;
  branch_source source_;
  HashMap<uint64_t, CodeSite> sites_;
  std::vector<CodeAddress> stack_;
  std::vector<Branch> branches_;
};

}  // namespace forerun
