#include "daemon/import/script_samples.h"

#include <array>

#include "base/text.h"

// A sample with a stack takes several lines. The first two are optional:
//
//   3                              a weight, in aggregated text
//   app 12/13 [001] cycles:        any other columns
//   <tab>    4005dc f+0x1c (/app)  a frame per line, innermost first
//    0x4005c8/0x4005dc/P/-/-/0 ... the branches, newest first
//
// A sample without a stack has the other columns and the branches on one line.
namespace forerun::perf {
namespace {

constexpr std::string_view kUnrecognised = "are neither samples nor events";
constexpr std::string_view kDamagedBranch = "have a damaged branch record, where reading stopped";

constexpr uint8_t kNotHex = 16;
constexpr std::array<uint8_t, 256> kHexValues = [] {
  std::array<uint8_t, 256> values{};
  values.fill(kNotHex);
  for (uint8_t value = 0; value < 16; ++value) {
    values["0123456789abcdef"[value]] = values["0123456789ABCDEF"[value]] = value;
  }
  return values;
}();

// Most of the input passes through here, and std::from_chars takes three times as long.
bool take_hex(std::string_view& text, RuntimeAddress& address) {
  uint64_t value = 0;
  size_t length = 0;
  for (; length < text.size(); ++length) {
    const uint8_t digit = kHexValues[static_cast<uint8_t>(text[length])];
    if (digit == kNotHex) break;
    value = value << 4 | digit;
  }
  text.remove_prefix(length);
  address = {value};
  return length > 0 && length <= 16;
}

// With the dso column, each end of a branch is followed by its file in parentheses.
[[gnu::always_inline]] inline bool take_branch_end(std::string_view& text,
                                                   RuntimeAddress& address) {
  if (!take_prefix(text, "0x") || !take_hex(text, address)) return false;
  if (text.starts_with('(')) text.remove_prefix(std::min(text.size() - 1, text.find(")/")) + 1);
  return true;
}

bool take_branch(std::string_view& text, RecordedBranch& branch) {
  return take_branch_end(text, branch.from) && take_prefix(text, "/") &&
         take_branch_end(text, branch.to) &&
         (text.empty() || text.front() == '/' || is_blank(text.front()));
}

size_t find_first_branch(std::string_view line) {
  RecordedBranch ignored;
  for (size_t at = line.find("0x"); at != std::string_view::npos; at = line.find("0x", at + 2)) {
    std::string_view rest = line.substr(at);
    if ((at == 0 || is_blank(line[at - 1])) && take_branch(rest, ignored)) return at;
  }
  return std::string_view::npos;
}

bool is_comment(std::string_view text) {
  return text.starts_with('#') || text.starts_with(';') || text.starts_with("//");
}

// "pid/tid" if there is one, otherwise the first number.
std::optional<Pid> pid_in(std::string_view columns) {
  std::optional<Pid> first_number;
  for (std::string_view word = take_word(columns); !word.empty(); word = take_word(columns)) {
    const auto number = parse_number<int32_t>(take_until(word, "/"));
    if (number && parse_number<int32_t>(word)) return Pid{*number};
    if (number && !first_number && word.empty()) first_number = Pid{*number};
  }
  return first_number;
}

class SampleParser {
 public:
  SampleParser(uint64_t first_line, SampleSink& sink) : sink_(sink), line_number_(first_line - 1) {}

  void parse(std::string_view text) {
    while (!text.empty()) {
      ++line_number_;
      std::string_view line = take_until(text, "\n");
      if (line.ends_with('\r')) line.remove_suffix(1);
      parse_line(line);
    }
    end_sample();
  }

 private:
  void parse_line(std::string_view line) {
    const std::string_view content = trim_back(trim_front(line));
    if (content.empty()) return end_sample();
    if (is_comment(content)) return;
    if (is_blank(line.front()) && parse_frame(content, line.front() == '\t', line.back() == ' ')) {
      return;
    }
    if (const size_t start = find_first_branch(content); start != std::string_view::npos) {
      return parse_branches(content.substr(0, start), content.substr(start));
    }
    // With the srcline column, an indented line follows each frame.
    if (!sample_.stack.empty() && line.starts_with("  ")) return;
    end_sample();
    // perf ends every column with a blank, which tells a lone pid from a weight.
    if (const auto weight = parse_number(line)) {
      sample_.weight = *weight;
    } else {
      header_ = content;
      sample_.line = line_number_;
    }
  }

  bool parse_frame(std::string_view text, bool follows_tab, bool ends_with_space) {
    StackFrame frame;
    if (!take_hex(text, frame.address)) return false;
    if (!(follows_tab ? text.empty() || is_blank(text.front())
                      : text.empty() && !ends_with_space)) {
      return false;
    }
    if (text.ends_with(')')) {
      if (text.ends_with("(inlined)")) return true;  // It repeats the real frame's address.
      const size_t open = text.rfind(" (/");
      frame.file =
          open == std::string_view::npos ? "?" : text.substr(open + 2, text.size() - open - 3);
    }
    sample_.stack.push_back(frame);
    return true;
  }

  void parse_branches(std::string_view columns, std::string_view text) {
    if (!columns.empty()) {
      // What looked like frames were one-line samples that had no branches.
      if (!sample_.stack.empty() || !header_.empty()) end_sample();
      header_ = trim_back(columns);
      header_ = header_.substr(0, header_.find_last_of(" \t") + 1);  // Without the address.
      if (header_.empty() && columns.contains('/')) header_ = columns;
    }
    const std::string_view all = text;
    while (text.starts_with("0x")) {
      if (!take_branch(text, sample_.branches.emplace_back())) {
        sample_.branches.pop_back();
        sink_.note_bad_line(kDamagedBranch, line_number_, all);
        break;
      }
      text = trim_front(text.substr(std::min(text.size(), text.find(' '))));
    }
    end_sample();
  }

  void end_sample() {
    if (!sample_.stack.empty() || !sample_.branches.empty()) {
      sample_.pid = pid_in(header_);
      sample_.line = line_number_;
      sink_.add(sample_);
    } else if (!header_.empty()) {
      sink_.note_bad_line(kUnrecognised, sample_.line, header_);
    }
    header_ = {};
    sample_.weight = 1;
    sample_.stack.clear();
    sample_.branches.clear();
  }

  SampleSink& sink_;
  uint64_t line_number_;
  std::string_view header_;
  RecordedSample sample_;
};

}  // namespace

void parse_samples(std::string_view text, uint64_t first_line, SampleSink& sink) {
  SampleParser(first_line, sink).parse(text);
}

bool ends_sample(std::string_view line) {
  return trim_front(line).empty() ||
         (!is_comment(trim_front(line)) && find_first_branch(line) != std::string_view::npos);
}

}  // namespace forerun::perf
