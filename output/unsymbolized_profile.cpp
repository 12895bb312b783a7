#include "output/unsymbolized_profile.h"

#include <fmt/format.h>

#include <map>

#include "output/profile/builders.h"
#include "output/profile/context_limits.h"
#include "output/profile/text_format.h"
#include "symbolize/code_map.h"

namespace forerun {
namespace {

using EdgeSums = std::map<std::pair<ElfAddress, ElfAddress>, uint64_t>;

struct Record {
  EdgeSums ranges;
  EdgeSums branches;
};

// By the text of their context.
using Records = std::map<std::string, Record>;

void add(EdgeSums& sums, std::span<const CountedEdge> edges) {
  for (const CountedEdge& edge : edges) sums[{edge.from, edge.to}] += edge.count;
}

Records records_by_addresses(const Binary& binary, const GroupedCounts& counts, ElfAddress base,
                             const ContextOptions& options) {
  const CodeMap code(binary);
  Records records;
  for (const ContextId context : counts.used_contexts()) {
    std::vector<uint64_t> calls;
    for (const ElfAddress end : limited_return_addresses(counts.contexts, context, options)) {
      if (const std::optional<ElfAddress> call = code.call_before(end)) {
        calls.push_back(*call - base);
      } else {
        calls.clear();
      }
    }
    Record& record = records[fmt::format("{:#x}", fmt::join(calls, " @ "))];
    add(record.ranges, counts.ranges.in(context));
    add(record.branches, counts.branches.in(context));
  }
  return records;
}

Records records_by_lines(const Binary& binary, const GroupedCounts& counts,
                         const ProfileOptions& options) {
  NameTable names;
  const SampledCode code(binary, counts.with_callers(counts.executed_addresses()), options, names);
  ProfileNode root;
  ProfileReport report{.is_flow_sensitive = binary.features().has_flow_sensitive_discriminators};
  const PlacedEdges edges =
      place_by_lines({counts, code, options, root, report},
                     SourceMap(code.image(), code.functions(), options.threads));
  Records records;
  for (const auto& [placed, sums] :
       {std::pair(&edges.ranges, &Record::ranges), std::pair(&edges.branches, &Record::branches)}) {
    for (const PlacedEdges::Edge& edge : *placed) {
      (records[format_context(edge.node->context())].*sums)[{edge.from, edge.to}] += edge.count;
    }
  }
  return records;
}

}  // namespace

std::string make_unsymbolized_profile(const Binary& binary, ExecutionCounts counts, ElfAddress base,
                                      const ProfileOptions& options) {
  const size_t context_count = counts.contexts.size();
  const GroupedCounts grouped(std::move(counts), context_count);
  Records records;
  if (options.ignores_stacks) {
    add(records[""].ranges, grouped.ranges.all());
    add(records[""].branches, grouped.branches.all());
  } else if (uses_probes(binary, options)) {
    records = records_by_addresses(binary, grouped, base, options.contexts);
  } else {
    records = records_by_lines(binary, grouped, options);
  }

  std::string text;
  const std::string_view indent = options.ignores_stacks ? "" : "  ";
  const auto write = [&](const EdgeSums& sums, std::string_view arrow) {
    text += fmt::format("{}{}\n", indent, sums.size());
    for (const auto& [ends, count] : sums) {
      text += fmt::format("{}{:x}{}{:x}:{}\n", indent, ends.first - base, arrow, ends.second - base,
                          count);
    }
  };
  for (const auto& [context, record] : records) {
    if (!options.ignores_stacks) text += fmt::format("[{}]\n", context);
    write(record.ranges, "-");
    write(record.branches, "->");
  }
  return text;
}

}  // namespace forerun
