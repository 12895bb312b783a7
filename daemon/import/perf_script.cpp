#include "daemon/import/perf_script.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "daemon/import/script_events.h"
#include "daemon/import/script_samples.h"

namespace forerun::perf {
namespace {

constexpr size_t kBatchBytes = 1 << 18;

// Where the line that holds `position` starts.
size_t line_start(std::string_view text, size_t position) {
  return text.substr(0, position).rfind('\n') + 1;
}

// The length of the whole samples that `text` starts with.
size_t whole_samples(std::string_view text) {
  size_t end = line_start(text, text.size());
  while (end > 0) {
    const size_t start = line_start(text, end - 1);
    if (ends_sample(text.substr(start, end - 1 - start))) break;
    end = start;
  }
  return end;
}

// Lines are long, so searching beats looking at every byte.
uint64_t count_lines(std::string_view text) {
  uint64_t lines = 0;
  for (; !text.empty(); take_until(text, "\n")) ++lines;
  return lines;
}

// Only cuts the text into batches. Parsing samples, which is the real work, is left to those.
class PerfScript : public Recording {
 public:
  explicit PerfScript(InputStream& input) : input_(input) { input.expect_text(); }

  Batch next_batch(std::vector<ProcessEvent>& events) override {
    const size_t enough_events = events.size() + kBatchEvents;
    for (size_t wanted = kBatchBytes; wanted <= kLongestSampleText;) {
      std::string_view text = input_.peek(wanted);
      if (text.empty()) return nullptr;
      const bool is_last = text.size() < wanted;
      const size_t event = text.find(kEventMarker.substr(1));  // 'P' is frequent; 'E' is not.
      const size_t length = event != std::string_view::npos ? line_start(text, event)
                            : is_last                       ? text.size()
                                                            : whole_samples(text);
      if (length > 0) return take_samples(text.substr(0, length));
      if (event != std::string_view::npos && (is_last || text.find('\n') < text.size())) {
        take_event(text, events);
        if (events.size() >= enough_events) return no_samples;
      } else {
        wanted *= 2;
      }
    }
    fail("{}:{}: no sample ends in the next {} MiB; is this perf script's output?", input_.name(),
         line_, kLongestSampleText >> 20);
  }

 private:
  Batch take_samples(std::string_view text) {
    Batch batch = [text = std::string(text), line = line_](SampleSink& sink) {
      parse_samples(text, line, sink);
    };
    line_ += count_lines(text);
    input_.skip(text.size());
    return batch;
  }

  void take_event(std::string_view text, std::vector<ProcessEvent>& events) {
    std::string_view rest = text;
    const std::string_view line = take_line(rest);
    if (!parse_event_line(line, events)) {
      fail("{}:{}: cannot read the event '{}'", input_.name(), line_, excerpt(line));
    }
    ++line_;
    input_.skip(text.size() - rest.size());
  }

  InputStream& input_;
  uint64_t line_ = 1;
};

}  // namespace

std::unique_ptr<Recording> open_perf_script(InputStream& input) {
  return std::make_unique<PerfScript>(input);
}

}  // namespace forerun::perf
