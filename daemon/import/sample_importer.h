#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/import/address_spaces.h"
#include "daemon/import/recording.h"
#include "symbolize/code_map.h"
#include "unwind/backward_unwinder.h"

namespace forerun::perf {

struct ImportOptions {
  TargetOptions target;
  bool ignores_stacks = false;
  unsigned threads = 1;
};

// Samples and ranges count by their weight.
struct ImportStatistics {
  struct BadLines {
    uint64_t count = 0;
    uint64_t first = UINT64_MAX;
    std::string first_text;
  };

  uint64_t samples = 0;
  // Each sample is in exactly one of these five.
  uint64_t used = 0;
  uint64_t without_branches = 0;
  uint64_t in_other_processes = 0;
  uint64_t outside_binary = 0;
  uint64_t in_prologue_or_epilogue = 0;

  uint64_t with_stack = 0;
  uint64_t with_cut_stack = 0;
  uint64_t impossible_ranges = 0;
  std::map<std::string_view, BadLines> bad_lines;  // By problem.

  void add(const ImportStatistics& other);
};

// Checks recorded samples against the binary's code, and unwinds them. One per thread.
class SampleImporter : public SampleSink {
 public:
  SampleImporter(const Binary& binary, const CodeMap& code, const ImportOptions& options,
                 std::string_view input_name);

  void add(const RecordedSample& sample) override;
  void note_bad_line(std::string_view problem, uint64_t line, std::string_view text) override;

  AddressSpaces spaces;
  ExecutionCounts counts;
  ImportStatistics statistics;

 private:
  void check_limits(const RecordedSample& sample) const;
  [[gnu::always_inline]] inline void place_in_code(std::optional<ElfAddress> address,
                                                   CodeAddress& code) const;
  CodeAddress in_code(std::optional<ElfAddress> address) const;
  CodeAddress locate(const StackFrame& frame);
  bool read_branches(const RecordedSample& sample);
  bool read_stack(const RecordedSample& sample);
  void reject_stack_of_offsets(const RecordedSample& sample);

  const CodeImage& image_;
  const CodeMap& code_;
  bool ignores_stacks_;
  std::string_view input_name_;
  BackwardUnwinder unwinder_;
  std::vector<CodeAddress> stack_;
  std::vector<Branch> branches_;
};

}  // namespace forerun::perf
