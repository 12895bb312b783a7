#include "daemon/import/unsymbolized.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "unwind/x86/instruction.h"

// A record per context:
//
//   [0x7f4 @ 0x7bf]    or [main:3 @ f]; absent in a profile without contexts
//   2                  the number of ranges
//   650-66d:206
//   682-689:164
//   1                  the number of branches
//   66d->686:206
namespace forerun {
namespace {

constexpr std::string_view kRangeArrow = "-";
constexpr std::string_view kBranchArrow = "->";

class UnsymbolizedReader {
 public:
  UnsymbolizedReader(InputStream& input, const Binary& binary, ElfAddress base)
      : input_(input), binary_(binary), base_(base) {}

  UnsymbolizedCounts read() && {
    input_.expect_text();
    if (!advance()) fail("{} is empty", input_.name());
    do {
      ContextId context = kRootContext;
      if (line_.starts_with('[') && line_.ends_with(']')) {
        result_.has_contexts = true;
        context = read_context(line_.substr(1, line_.size() - 2));
        advance();
      }
      read_edges(context, kRangeArrow);
      advance();
      read_edges(context, kBranchArrow);
    } while (advance());
    return std::move(result_);
  }

 private:
  // Moves to the next line that has content.
  bool advance() {
    for (line_ = {}; line_.empty() || line_.starts_with('#'); ++line_number_) {
      input_.skip(std::exchange(line_length_, 0));
      std::string_view text;
      size_t wanted = 128;
      do {
        if (wanted >= kLongestSampleText) {
          fail("{}:{}: the line is longer than {} MiB", input_.name(), line_number_ + 1,
               kLongestSampleText >> 20);
        }
        text = input_.peek(wanted *= 2);
      } while (text.size() == wanted && !text.contains('\n'));
      line_length_ = text.size();
      line_ = trim_front(take_line(text));
      line_length_ -= text.size();
      if (line_length_ == 0) return false;
    }
    return true;
  }

  [[noreturn]] void reject(std::string_view expected) const {
    fail("{}:{}: expected {}, not {}", input_.name(), line_number_, expected,
         line_.empty() ? "the end of the file" : fmt::format("'{}'", excerpt(line_)));
  }

  ContextId read_context(std::string_view text) {
    if (text.empty()) return kRootContext;
    std::vector<std::string>& names = result_.named_contexts;
    const bool has_addresses = text.starts_with("0x");
    if (has_addresses ? !names.empty() : result_.counts.contexts.size() > 1) {
      reject("the same kind of context as before");
    }
    if (!has_addresses) {
      if (names.empty()) names.emplace_back();  // The root.
      names.emplace_back(text);
      return static_cast<ContextId>(names.size() - 1);
    }
    ContextId context = kRootContext;
    for (size_t depth = 0; !text.empty(); ++depth) {
      if (depth == kDeepestContext) reject(fmt::format("at most {} frames", kDeepestContext));
      const auto offset = parse_number(take_until(text, " @ "), 16);
      const ElfAddress start = base_ + offset.value_or(0);
      const auto call = decode_instruction(binary_.elf().code().bytes_from(start), start);
      if (!offset || !call || call->flow != ControlFlow::kCall) {
        reject(fmt::format("the addresses of calls in {} (is --use-offset right?)",
                           binary_.elf().name()));
      }
      context = result_.counts.contexts.enter(context, call->next());
    }
    return context;
  }

  void read_edges(ContextId context, std::string_view arrow) {
    const auto length = parse_number(line_);
    if (!length) reject(arrow == kRangeArrow ? "the number of ranges" : "the number of branches");
    for (uint64_t left = *length; left > 0; --left) {
      advance();
      std::string_view rest = line_;
      const auto from = parse_number(take_until(rest, arrow), 16);
      const auto to = parse_number(take_until(rest, ":"), 16);
      const auto count = parse_number(rest);
      if (!from || !to || !count) reject(fmt::format("FROM{}TO:COUNT", arrow));
      if (*count > kLargestCount) reject(fmt::format("a count of at most {}", kLargestCount));
      const ContextEdge edge{context, base_ + *from, base_ + *to};
      if (arrow == kRangeArrow) {
        add_range(edge, *count);
      } else {
        result_.counts.branches[edge] += *count;
      }
    }
  }

  // Profile building looks only at the function that a range starts in.
  void add_range(ContextEdge range, uint64_t count) {
    if (range.from > range.to) reject("a range that runs forward");
    for (const Symbol& next : binary_.symbols().starting_in({range.from + 1, range.to + 1})) {
      if (next.span.begin == range.from) continue;
      result_.counts.ranges[{range.context, range.from, next.span.begin - 1}] += count;
      range.from = next.span.begin;
    }
    result_.counts.ranges[range] += count;
  }

  InputStream& input_;
  const Binary& binary_;
  ElfAddress base_;
  UnsymbolizedCounts result_;
  std::string_view line_;
  size_t line_length_ = 0;
  uint64_t line_number_ = 0;
};

}  // namespace

UnsymbolizedCounts read_unsymbolized(InputStream& input, const Binary& binary, ElfAddress base) {
  return UnsymbolizedReader(input, binary, base).read();
}

}  // namespace forerun
