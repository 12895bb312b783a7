#pragma once

#include <string_view>
#include <vector>

#include "output/profile/grouped_counts.h"
#include "output/profile/profile_tree.h"
#include "output/profile/sampled_code.h"
#include "output/sample_profile.h"
#include "symbolize/source_map.h"

// The four ways from counts on addresses to counts on source locations: by probes or by lines, with
// calling contexts or without.
namespace forerun {

// Causes for ProfileReport::skipped.
inline constexpr std::string_view kNoFunction = "lie outside every known function";
inline constexpr std::string_view kNoDescriptor = "hold probes that have no descriptor";
inline constexpr std::string_view kNoProbes = "lie in functions compiled without pseudo probes";
inline constexpr std::string_view kNoFirstLine =
    "lie in functions without a declaration line (-gmlt needs -fdebug-info-for-profiling)";
inline constexpr std::string_view kAmbiguousName =
    "lie in static initializers, whose names are not unique";
inline constexpr std::string_view kCallerWithoutLines = "have a caller without debug info";
// Ranges whose cause starts with "lost callers" stay in the profile, in a truncated context.
inline constexpr std::string_view kCallWithoutProbe = "lost callers to a call without a probe";
inline constexpr std::string_view kCallWithoutLine = "lost callers to a call without a source line";

struct BuildJob {
  const GroupedCounts& counts;
  const SampledCode& code;
  const ProfileOptions& options;
  ProfileNode& root;
  ProfileReport& report;
};

// Without contexts, the tree mirrors what the compiler inlined. A total includes its inlinees'.
void build_flat_from_probes(const BuildJob& job);
void build_flat_from_lines(const BuildJob& job);

void build_contexts_from_probes(const BuildJob& job);

// Treats each inlined copy of a function as build_contexts_from_probes() does, with lines for
// probes.
void build_contexts_from_line_scopes(const BuildJob& job, const SourceMap& source);

// Edges that lie within one node's function. llvm-profgen's line-based contexts are built in two
// steps, because an unsymbolized profile stores what is between them.
struct PlacedEdges {
  struct Edge : CountedEdge {
    ProfileNode* node;
  };
  std::vector<Edge> ranges;
  std::vector<Edge> branches;
};

PlacedEdges place_by_lines(const BuildJob& job, const SourceMap& source);
void build_contexts_from_lines(const BuildJob& job, const SourceMap& source, PlacedEdges edges);

}  // namespace forerun
