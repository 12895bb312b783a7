#include <fmt/format.h>

#include "output/profile/file_order.h"
#include "output/profile/text_format.h"

namespace forerun {
namespace {

void append_number(std::string& text, std::string_view prefix, uint64_t number) {
  const fmt::format_int digits(number);
  text.append(prefix).append(digits.data(), digits.size());
}

void append_location(std::string& text, Location location) {
  append_number(text, "", location.offset);
  if (location.discriminator != 0) append_number(text, ".", location.discriminator);
}

void append_body(std::string& text, const Profile& profile, const ProfileNode& node, size_t depth) {
  const auto start_line = [&]() -> std::string& { return text.append("\n").append(depth, ' '); };
  const FunctionSamples& samples = *node.samples();
  for (const BodyCount& entry : samples.body()) {
    append_location(start_line(), entry.location);
    append_number(text, ": ", entry.count);
    for (const CallCount& call : ranked_calls(samples, entry.location)) {
      append_number(text.append(" ").append(call.callee->text), ":", call.count);
    }
  }
  for (const ProfileNode* inlinee : inlinees_of(node, profile)) {
    append_location(start_line(), inlinee->call_site());
    text.append(": ").append(inlinee->function()->text);
    append_number(text, ":", inlinee->samples()->total);
    append_body(text, profile, *inlinee, depth + 1);
  }
  if (profile.uses_probes) append_number(start_line(), "!CFGChecksum: ", samples.checksum);
  if (samples.attributes != 0) append_number(start_line(), "!Attributes: ", samples.attributes);
}

}  // namespace

std::string format_context(std::span<const Frame> context) {
  std::string text;
  for (const Frame& frame : context) {
    text += frame.function->text;
    if (&frame == &context.back()) break;
    append_location(text += ':', frame.location);
    text += " @ ";
  }
  return text;
}

std::string write_text_profile(const Profile& profile) {
  std::string text;
  for (const ProfileNode* node : profiles_by_total(profile)) {
    text +=
        profile.has_contexts ? '[' + format_context(node->context()) + ']' : node->function()->text;
    append_number(text, ":", node->samples()->total);
    append_number(text, ":", node->samples()->head);
    append_body(text, profile, *node, 1);
    text += '\n';
  }
  return text;
}

}  // namespace forerun
