#include "daemon/commands/snapshot_sources.h"

#include <fmt/core.h>

#include "base/tell.h"
#include "daemon/store/snapshot_catalog.h"

namespace forerun {

Snapshot::Time SnapshotSelection::oldest() const {
  if (!since) return Snapshot::Time::min();
  return std::chrono::system_clock::now() - std::chrono::floor<std::chrono::nanoseconds>(*since);
}

void print_omissions(const std::vector<std::string>& problems,
                     const std::vector<std::string>& notes) {
  for (const std::string& problem : problems) tell("forerun: skipped: {}\n", problem);
  for (const std::string& note : notes) tell("forerun: {}\n", note);
}

std::optional<std::string> describe_shortening(const BinarySamples& samples) {
  uint32_t depth = ContextTrie::kAnyDepth;
  for (const auto& [method, counts] : samples.by_method)
    depth = std::min(depth, counts.execution.contexts.max_depth());
  if (depth == ContextTrie::kAnyDepth) return std::nullopt;
  return fmt::format(
      "{:?} has so many calling contexts that they were shortened to a depth of {}; with more "
      "memory, raise `export --max-rows`",
      samples.path, depth);
}

MergedSnapshots merge_snapshots(const SnapshotSelection& selection,
                                const BuildIdFilter& is_wanted) {
  SnapshotCatalog catalog(selection.sources, selection.oldest());
  auto [sum, origins] = catalog.add_up(catalog.entries(), is_wanted, selection.row_limit);
  if (origins.snapshots.empty()) catalog.fail_empty();
  MergedSnapshots merged{.sum = std::move(sum),
                         .count = origins.snapshots.size(),
                         .problems = catalog.problems(),
                         .notes = catalog.notes()};
  for (const Origin& origin : origins.snapshots) merged.recorded += origin.length;
  for (const auto& [build_id, samples] : merged.sum.binaries) {
    const auto note = describe_shortening(samples);
    if (note && selection.row_limit.prefers_long_contexts) merged.notes.push_back(*note);
  }
  return merged;
}

}  // namespace forerun
