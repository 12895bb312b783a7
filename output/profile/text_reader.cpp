#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "output/profile/text_format.h"

namespace forerun {
namespace {

std::optional<Location> parse_location(std::string_view text) {
  const auto offset = parse_number<uint32_t>(take_until(text, "."));
  const auto discriminator = text.empty() ? 0 : parse_number<uint32_t>(text);
  if (!offset || !discriminator) return std::nullopt;
  return Location{*offset, *discriminator};
}

// Takes ":N" off the end of `text`.
std::optional<uint64_t> take_last_count(std::string_view& text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || colon == 0) return std::nullopt;
  const std::optional<uint64_t> count = parse_number(text.substr(colon + 1));
  text = text.substr(0, colon);
  return count;
}

// Each method returns false if its line is malformed.
class TextReader {
 public:
  explicit TextReader(NameTable& names) : names_(names) {}

  bool read_line(std::string_view line) {
    const size_t depth = line.find_first_not_of(' ');
    if (depth == std::string_view::npos || line[depth] == '#') return true;
    if (depth > open_.size()) return false;
    open_.resize(depth);
    line.remove_prefix(depth);
    if (depth == 0) return read_header(line);
    if (line.starts_with('!')) return read_metadata(line);
    const std::optional<Location> location = parse_location(take_until(line, ": "));
    if (!location || line.empty()) return false;
    return std::isdigit(static_cast<unsigned char>(line.front())) ? read_counts(*location, line)
                                                                  : read_inlinee(*location, line);
  }

  Profile profile;

 private:
  bool read_header(std::string_view line) {
    const auto head = take_last_count(line);
    const auto total = take_last_count(line);
    const bool is_context = line.starts_with('[') && line.ends_with(']');
    if (profile.root->children().empty()) profile.has_contexts = is_context;
    const auto context = is_context ? parse_context(line.substr(1, line.size() - 2), names_)
                                    : std::vector<Frame>{{names_.intern(line)}};
    if (!head || !total || !context || context->empty() || is_context != profile.has_contexts) {
      return false;
    }
    open(profile.root->descend(*context), *total).head += *head;
    return true;
  }

  bool read_inlinee(Location location, std::string_view line) {
    const auto total = take_last_count(line);
    if (!total || profile.has_contexts) return false;
    open(open_.back()->child(location, names_.intern(line)), *total);
    return true;
  }

  bool read_counts(Location location, std::string_view line) {
    FunctionSamples& samples = *open_.back()->samples();
    const auto count = parse_number(take_word(line));
    if (!count) return false;
    samples.count_at(location) += *count;
    for (std::string_view call = take_word(line); !call.empty(); call = take_word(line)) {
      const auto calls = take_last_count(call);
      if (!calls) return false;
      samples.add_call(location, names_.intern(call), *calls);
    }
    return true;
  }

  bool read_metadata(std::string_view line) {
    FunctionSamples& samples = *open_.back()->samples();
    const std::string_view key = take_word(line);
    const auto value = parse_number(take_word(line));
    if (value && key == "!CFGChecksum:") {
      samples.checksum = *value;
      profile.uses_probes = true;
    } else if (value && key == "!Attributes:") {
      samples.attributes = *value;
      profile.is_preinlined |= (*value & kShouldBeInlined) != 0;
    } else {
      return key == "!Flat";
    }
    return true;
  }

  FunctionSamples& open(ProfileNode& node, uint64_t total) {
    open_.push_back(&node);
    node.ensure_samples().total += total;
    return *node.samples();
  }

  NameTable& names_;
  std::vector<ProfileNode*> open_;  // One per level of indentation.
};

}  // namespace

std::optional<std::vector<Frame>> parse_context(std::string_view text, NameTable& names) {
  std::vector<Frame> context;
  while (!text.empty()) {
    std::string_view frame = take_until(text, " @ ");
    const std::string_view function = take_until(frame, ":");
    const auto location = frame.empty() ? Location{} : parse_location(frame);
    if (function.empty() || !location) return std::nullopt;
    context.push_back({names.intern(function), *location});
  }
  return context;
}

Profile read_text_profile(std::string_view text, std::string_view name, NameTable& names) {
  take_prefix(text, kByteOrderMark);
  TextReader reader(names);
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = take_line(text);
    if (line.size() - trim_front(line).size() > kDeepestContext) {
      fail("{}:{}: functions are nested more than {} deep", name, number, kDeepestContext);
    }
    if (line.contains('\0') || !reader.read_line(line)) {
      fail("{}:{}: '{}' is not a line of a sample profile", name, number, excerpt(line));
    }
  }
  if (reader.profile.root->children().empty()) fail("{} holds no profile", name);
  return std::move(reader.profile);
}

}  // namespace forerun
