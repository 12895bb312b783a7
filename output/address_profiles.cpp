#include "output/address_profiles.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace forerun {
namespace {

using EdgeCounts = HashMap<ContextEdge, uint64_t>;

std::map<std::pair<ElfAddress, ElfAddress>, uint64_t> without_contexts(const EdgeCounts& edges) {
  HashMap<std::pair<ElfAddress, ElfAddress>, uint64_t> sums;
  for (const auto& [edge, count] : edges) sums[{edge.from, edge.to}] += count;
  return {sums.begin(), sums.end()};
}

// BOLT's spelling of an address outside the binary.
std::string bolt_address(ElfAddress address) {
  return address == kForeignAddress ? "0" : fmt::format("{:x}", address.value);
}

void append_json_lines(std::string& text, std::string_view kind, const EdgeCounts& edges,
                       const ContextTrie& contexts) {
  std::vector<std::pair<ContextEdge, uint64_t>> rows(edges.begin(), edges.end());
  std::ranges::sort(rows);
  std::vector<uint64_t> frames;
  for (const auto& [edge, count] : rows) {
    frames.clear();
    for (ContextId context = edge.context; context != kRootContext;
         context = contexts.parent(context)) {
      frames.push_back(contexts.return_address(context).value);
    }
    fmt::format_to(std::back_inserter(text),
                   "{{\"kind\":\"{}\",\"context\":[{}],\"from\":{},\"to\":{},\"count\":{}}}\n",
                   kind, fmt::join(frames.rbegin(), frames.rend(), ","), edge.from.value,
                   edge.to.value, count);
  }
}

}  // namespace

std::string format_bolt_profile(const ExecutionCounts& counts) {
  std::string text;
  for (const auto& [branch, count] : without_contexts(counts.branches)) {
    text += fmt::format("B {} {} {} 0\n", bolt_address(branch.first), bolt_address(branch.second),
                        count);
  }
  for (const auto& [range, count] : without_contexts(counts.ranges)) {
    text += fmt::format("F {:x} {:x} {}\n", range.first.value, range.second.value, count);
  }
  return text;
}

std::string format_counts(const ExecutionCounts& counts) {
  std::string text;
  append_json_lines(text, "range", counts.ranges, counts.contexts);
  append_json_lines(text, "branch", counts.branches, counts.contexts);
  return text;
}

}  // namespace forerun
