#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/address.h"

// What perf recorded, whichever form it was saved in.
namespace forerun::perf {

enum class Pid : int32_t {};

struct CodeMapped {
  Pid pid{};
  RuntimeAddress start;
  uint64_t length = 0;
  FileOffset offset;
  std::string path;
  std::string build_id;  // Empty if not recorded.
};

struct Forked {
  Pid parent{};
  Pid child{};
};

struct ProgramReplaced {
  Pid pid{};
};

using ProcessEvent = std::variant<CodeMapped, Forked, ProgramReplaced>;

struct StackFrame {
  RuntimeAddress address;
  std::string_view file;  // From perf script's dso column, if it has one.
};

struct RecordedBranch {
  RuntimeAddress from;
  RuntimeAddress to;
};

struct RecordedSample {
  std::optional<Pid> pid;
  uint64_t weight = 1;
  std::vector<StackFrame> stack;         // Innermost first.
  std::vector<RecordedBranch> branches;  // Newest first.
  uint64_t line = 0;                     // In text, where the sample ends.
};

class SampleSink {
 public:
  virtual ~SampleSink() = default;
  virtual void add(const RecordedSample& sample) = 0;
  // `problem` completes "N lines ..." and lives forever.
  virtual void note_bad_line(std::string_view problem, uint64_t line, std::string_view text) = 0;
};

// A run of samples with no process event between them. It may be decoded on any thread.
using Batch = std::function<void(SampleSink&)>;

// After this many events in a row, an empty batch lets the reader's caller look at them.
inline constexpr size_t kBatchEvents = 1024;
inline void no_samples(SampleSink&) {}

class Recording {
 public:
  virtual ~Recording() = default;
  // Appends the events that come before the batch to `events`. Returns null at the end.
  virtual Batch next_batch(std::vector<ProcessEvent>& events) = 0;

  std::vector<std::string> warnings;
};

}  // namespace forerun::perf
