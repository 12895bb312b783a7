#include "daemon/import/sample_importer.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace forerun::perf {
namespace {

constexpr BinaryId kTheBinary{0};

bool is_inside(CodeAddress code) { return code.binary == kTheBinary; }

}  // namespace

void ImportStatistics::add(const ImportStatistics& other) {
  using Self = ImportStatistics;
  for (const auto counter :
       {&Self::samples, &Self::used, &Self::without_branches, &Self::in_other_processes,
        &Self::outside_binary, &Self::in_prologue_or_epilogue, &Self::with_stack,
        &Self::with_cut_stack, &Self::impossible_ranges}) {
    this->*counter += other.*counter;
  }
  for (const auto& [problem, theirs] : other.bad_lines) {
    BadLines& own = bad_lines[problem];
    const uint64_t count = own.count + theirs.count;
    if (theirs.first < own.first) own = theirs;
    own.count = count;
  }
}

SampleImporter::SampleImporter(const Binary& binary, const CodeMap& code,
                               const ImportOptions& options, std::string_view input_name)
    : spaces(binary, options.target),
      image_(binary.elf().code()),
      code_(code),
      ignores_stacks_(options.ignores_stacks),
      input_name_(input_name),
      unwinder_({.counts_of = [this](BinaryId) -> ExecutionCounts& { return counts; },
                 .falls_through =
                     [&code](CodeAddress first, ElfAddress last) {
                       return code.falls_through(first.address, last);
                     }}) {}

void SampleImporter::add(const RecordedSample& sample) {
  check_limits(sample);
  statistics.samples += sample.weight;
  uint64_t* outcome = &statistics.used;
  if (!spaces.select(sample.pid)) {
    outcome = &statistics.in_other_processes;
  } else if (sample.branches.empty()) {
    outcome = &statistics.without_branches;
  } else if (!read_branches(sample)) {
    outcome = &statistics.outside_binary;
  } else if (!read_stack(sample)) {
    outcome = &statistics.in_prologue_or_epilogue;
  } else {
    statistics.impossible_ranges +=
        sample.weight *
        unwinder_.add({stack_, branches_, StackTime::kAfterBranches, sample.weight});
  }
  *outcome += sample.weight;
}

void SampleImporter::note_bad_line(std::string_view problem, uint64_t line, std::string_view text) {
  ImportStatistics::BadLines& lines = statistics.bad_lines[problem];
  if (lines.count++ == 0) lines = {1, line, excerpt(text)};
}

void SampleImporter::check_limits(const RecordedSample& sample) const {
  const auto check = [&](uint64_t value, uint64_t limit, std::string_view what) {
    if (value <= limit) return;
    fail("{}:{}: a sample's {} is {}, and the limit is {}", input_name_, sample.line, what, value,
         limit);
  };
  check(sample.weight, kLargestCount, "weight");
  check(sample.stack.size(), kMostFramesInSample, "number of frames");
  check(sample.branches.size(), kMostBranchesInSample, "number of branches");
}

void SampleImporter::place_in_code(std::optional<ElfAddress> address, CodeAddress& code) const {
  if (!address || !code_.is_instruction(*address)) return;
  code.binary = kTheBinary;
  code.address = *address;
}

CodeAddress SampleImporter::in_code(std::optional<ElfAddress> address) const {
  CodeAddress code{};
  place_in_code(address, code);
  return code;
}

// Some versions of perf script, 6.1 among them, print a frame as an offset into its file.
CodeAddress SampleImporter::locate(const StackFrame& frame) {
  const bool is_named = !frame.file.empty() && spaces.is_binary_path(frame.file);
  const CodeAddress code = in_code(spaces.translate(frame.address));
  if (is_inside(code) || !is_named) return code;
  return in_code(image_.address_of({frame.address.value}));
}

// Returns whether any of them touches the binary.
bool SampleImporter::read_branches(const RecordedSample& sample) {
  branches_.clear();
  for (auto recorded = sample.branches.rbegin(); recorded != sample.branches.rend(); ++recorded) {
    // Built in place: GCC copies a struct with wide loads, which stall on the stores that made it.
    Branch& branch = branches_.emplace_back();
    place_in_code(spaces.translate(recorded->from), branch.from);
    place_in_code(spaces.translate(recorded->to), branch.to);
    if (!is_inside(branch.from) && !is_inside(branch.to)) {
      branches_.pop_back();
    } else if (!is_inside(branch.from)) {
      branch.kind = code_.follows_call(branch.to.address) ? BranchKind::kReturn : BranchKind::kCall;
    } else if (auto return_address = code_.return_address_of(branch.from.address)) {
      branch.kind = BranchKind::kCall;
      branch.return_address = *return_address;
    } else if (code_.is_return(branch.from.address)) {
      branch.kind = BranchKind::kReturn;
    }
  }
  return !branches_.empty();
}

// perf follows frame pointers blindly. Returns false if that must have skipped a frame.
bool SampleImporter::read_stack(const RecordedSample& sample) {
  stack_.clear();
  if (sample.stack.empty()) return true;
  const CodeAddress leaf = locate(sample.stack.front());
  if (is_inside(leaf) && code_.is_in_prologue_or_epilogue(leaf.address)) return false;
  if (ignores_stacks_) return true;
  if (!is_inside(leaf)) reject_stack_of_offsets(sample);
  statistics.with_stack += sample.weight;
  stack_.push_back(leaf);
  for (const StackFrame& frame : std::span(sample.stack).subspan(1)) {
    const CodeAddress caller = locate(frame);
    if (is_inside(caller) && !code_.follows_call(caller.address)) {
      statistics.with_cut_stack += sample.weight;
      break;
    }
    stack_.push_back(caller);
  }
  return true;
}

// Without file names, offsets into the binary cannot be told from offsets into its libraries.
void SampleImporter::reject_stack_of_offsets(const RecordedSample& sample) {
  const StackFrame& leaf = sample.stack.front();
  const CodeAddress as_offset = in_code(image_.address_of({leaf.address.value}));
  const CodeAddress target = in_code(spaces.translate(sample.branches.front().to));
  if (leaf.file.empty() && is_inside(as_offset) && is_inside(target) &&
      code_.falls_through(target.address, as_offset.address)) {
    fail(
        "{}:{}: this version of perf prints stack frames as file offsets; add dso to perf "
        "script's -F columns, or pass perf.data itself with --perfdata",
        input_name_, sample.line);
  }
}

}  // namespace forerun::perf
