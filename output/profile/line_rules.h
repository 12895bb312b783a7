#pragma once

#include <algorithm>
#include <vector>

#include "output/profile/function_samples.h"
#include "symbolize/discriminator.h"
#include "symbolize/source_map.h"

namespace forerun {

// Profile locations are relative to this line. -gmlt alone omits it.
inline bool has_first_line(const FunctionPart& part) {
  return !part.scopes.empty() && part.scopes.front().first_line != 0;
}

// How an instruction's place in the debug info becomes a place in a line-based profile.
class LineRules {
 public:
  explicit LineRules(bool is_flow_sensitive) : is_flow_sensitive_(is_flow_sensitive) {}

  Location unpack(Location packed) const {
    if (is_flow_sensitive_) return packed;
    return {packed.offset, discriminator::base(packed.discriminator)};
  }

  // A line ran as often as its most frequent instruction.
  void count(FunctionSamples& samples, const SourceInstruction& instruction, uint64_t runs) const {
    if (!is_flow_sensitive_) {
      runs *= discriminator::duplication_factor(instruction.location.discriminator);
    }
    uint64_t& line_count = samples.count_at(unpack(instruction.location));
    line_count = std::max(line_count, runs);
  }

  // Appends the instruction's frames, outermost first.
  void append_frames(const SourceInstruction& instruction, std::vector<Frame>& frames) const {
    append_frames(*instruction.part, instruction.scope_id, instruction.location, frames);
  }

  void append_frames(const FunctionPart& part, ScopeId id, Location location,
                     std::vector<Frame>& frames) const {
    const size_t outermost = frames.size();
    while (id != kNoScope) {
      const InlineScope& scope = part.scopes[index_of(id)];
      frames.push_back({scope.function, unpack(location)});
      location = scope.call_site;
      id = scope.caller;
    }
    std::reverse(frames.begin() + outermost, frames.end());
  }

 private:
  bool is_flow_sensitive_;
};

}  // namespace forerun
