#include "output/sample_profile.h"

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "base/text.h"
#include "output/profile/builders.h"
#include "output/profile/clone_contexts.h"
#include "output/profile/extbinary_writer.h"
#include "output/profile/folded_counts.h"
#include "output/profile/line_rules.h"
#include "output/profile/post_process.h"
#include "output/profile/smoothing.h"
#include "output/profile/summary.h"
#include "output/profile/text_format.h"

namespace forerun {
namespace {

// Takes one profile from its counts to its bytes.
class Pipeline {
 public:
  Pipeline(const Binary& binary, const ProfileOptions& options)
      : binary_(binary), options_(options) {
    require_profilable(binary, options);
    report_.is_flow_sensitive = binary.features().has_flow_sensitive_discriminators;
    report_.density_threshold = options.density_threshold;
  }

  void build(const GroupedCounts& counts, const std::vector<std::string>* named_contexts) {
    profile_.has_contexts = !options_.ignores_stacks;
    profile_.uses_probes = uses_probes(binary_, options_);
    const std::vector<ElfAddress> executed = counts.executed_addresses();
    const std::vector<ElfAddress> addresses = profile_.has_contexts && named_contexts == nullptr
                                                  ? counts.with_callers(executed)
                                                  : executed;
    const bool needs_all = options_.fills_all_functions && !profile_.has_contexts;
    const SampledCode code(binary_, needs_all ? std::nullopt : std::optional(std::span(addresses)),
                           options_, names_);
    const bool uses_line_scopes = profile_.has_contexts && !profile_.uses_probes &&
                                  named_contexts == nullptr && options_.counts_lines_by_scope;
    note_gaps(counts, code, uses_line_scopes);

    const BuildJob job{counts, code, options_, *profile_.root, report_};
    if (!profile_.has_contexts) {
      profile_.uses_probes ? build_flat_from_probes(job) : build_flat_from_lines(job);
    } else if (profile_.uses_probes) {
      build_contexts_from_probes(job);
    } else if (uses_line_scopes) {
      build_contexts_from_line_scopes(job,
                                      SourceMap(code.image(), code.functions(), options_.threads));
    } else {
      const SourceMap source(code.image(), code.functions(), options_.threads);
      build_contexts_from_lines(
          job, source,
          named_contexts ? place_by_names(counts, *named_contexts) : place_by_lines(job, source));
    }
    if (!uses_line_scopes) reconcile_counts(profile_, options_);
    if (options_.shares_folded_counts) share_folded_counts(binary_, job, profile_);
    if (options_.pre_inliner.follows_clang) restart_clone_contexts(binary_, job, profile_);
    if (needs_sizes()) measure(code, profile_.uses_probes ? addresses : executed);
    find_inlining_scope(addresses);
  }

  void read(std::string_view text, std::string_view name) {
    profile_ = read_text_profile(text, name, names_);
    if (!pre_inlines()) return;
    HashSet<std::string_view> profiled;
    for_each_sampled(*profile_.root, [&](const ProfileNode& node) {
      for (const Frame& frame : node.context()) profiled.insert(frame.function->text);
    });
    std::vector<ElfAddress> addresses;
    for (const Symbol& symbol : binary_.symbols().all()) {
      if (profiled.contains(profile_name(symbol.name))) addresses.push_back(symbol.span.begin);
    }
    if (needs_sizes()) measure(SampledCode(binary_, addresses, options_, names_), addresses);
    find_inlining_scope(addresses);
  }

  SampleProfile finish() && {
    report_.is_context_sensitive = profile_.has_contexts;
    report_.uses_probes = profile_.uses_probes;
    profile_.is_flow_sensitive = report_.is_flow_sensitive;
    facts_.uses_lines = !profile_.uses_probes;
    post_process(profile_, facts_, options_);
    facts_ = {};

    HashSet<Name> functions;
    for_each_sampled(*profile_.root, [&](const ProfileNode& node) {
      functions.insert(node.function());
      if ((node.samples()->attributes & kCopiedIntoBase) == 0) {
        report_.total_samples += node.samples()->body_sum();
      }
    });
    report_.functions = functions.size();
    report_.density = density_of(profile_, options_.density_cutoff);
    if (options_.smooths_counts) smooth_counts(profile_);
    fit_counts_to_clang(profile_);
    std::string bytes = encode();
    return {std::move(bytes), std::move(report_)};
  }

 private:
  bool pre_inlines() const { return profile_.has_contexts && options_.pre_inliner.is_enabled; }
  bool needs_sizes() const { return pre_inlines() && options_.pre_inliner.measures_code; }

  void find_inlining_scope(std::span<const ElfAddress> addresses) {
    const std::optional<bool> assumes_lto = options_.pre_inliner.assumes_lto;
    if (!pre_inlines() || assumes_lto.value_or(false)) return;
    facts_.scope.emplace(binary_, addresses, *profile_.root, options_.threads);
    // Even with LTO, clang first compiles each file alone, and fixes the weights then. A callee
    // that is nested under a caller in another file gets none, which is harmless only if it is
    // inlined.
    const bool needs_scope =
        options_.pre_inliner.follows_clang && should_nest(options_, profile_.uses_probes);
    if (!assumes_lto.has_value() && !needs_scope && facts_.scope->shows_lto()) facts_.scope.reset();
  }

  void measure(const SampledCode& code, std::span<const ElfAddress> addresses) {
    HashSet<Name> functions;
    for (const ElfAddress address : addresses) {
      if (const auto* part = code.functions().part_at(address)) functions.insert(part->function);
    }
    facts_.sizes.emplace(code, functions);
    if (!binary_.features().has_debug_info) {
      report_.warnings.push_back(
          fmt::format("{} has no debug info, so the pre-inliner cannot see code sizes; build it "
                      "with -g or -gmlt",
                      binary_.elf().name()));
    }
  }

  // The linker makes this code, so a profile has nothing to say of it.
  bool is_in_plt(ElfAddress address) const {
    return std::ranges::any_of(binary_.elf().sections(), [address](const ElfSection& section) {
      return section.is_plt() && section.span().contains(address);
    });
  }

  // Why the counts of `part` cannot enter the profile, or empty if they can.
  static std::string_view find_drop_cause(const FunctionPart& part, const SampledCode& code,
                                          bool needs_first_line) {
    if (is_ambiguous_name(part.function->text)) return kAmbiguousName;
    if (code.probes() != nullptr && code.probes()->probes_in(part.span).empty()) return kNoProbes;
    return needs_first_line && !has_first_line(part) ? kNoFirstLine : "";
  }

  void note_gaps(const GroupedCounts& counts, const SampledCode& code, bool needs_first_line) {
    const FunctionTable& functions = code.functions();
    std::vector<uint64_t> counts_by_part(functions.parts().size());
    const FunctionPart* last = nullptr;
    for (const CountedEdge& range : counts.ranges.all()) {
      report_.ranges += range.count;
      if (last == nullptr || !last->span.contains(range.from)) last = functions.part_at(range.from);
      if (last == nullptr && !is_in_plt(range.from)) report_.skipped[kNoFunction] += range.count;
      if (last != nullptr) counts_by_part[last - functions.parts().data()] += range.count;
    }
    for (size_t index = 0; index < counts_by_part.size(); ++index) {
      if (counts_by_part[index] == 0) continue;
      const std::string_view cause =
          find_drop_cause(functions.parts()[index], code, needs_first_line);
      if (!cause.empty()) report_.skipped[cause] += counts_by_part[index];
    }
    if (const auto unknown = report_.skipped.find(kNoFunction);
        !profile_.uses_probes && functions.missing_split_files().empty() &&
        unknown != report_.skipped.end() && unknown->second > report_.ranges / 2) {
      report_.warnings.emplace_back(
          "most of the sampled code has no function entries in the debug info; compile it with -g, "
          "or with -gmlt -fdebug-info-for-profiling");
    }
    if (const auto& missing = functions.missing_split_files(); !missing.empty()) {
      report_.warnings.push_back(
          fmt::format("the split debug info of {} sampled source files is missing, among it {}; "
                      "put the .dwo files beside the binary or pass --dwp",
                      missing.size(), missing.front()));
    }
  }

  PlacedEdges place_by_names(const GroupedCounts& counts, std::span<const std::string> contexts) {
    PlacedEdges edges;
    for (uint32_t index = 0; index < contexts.size(); ++index) {
      const auto frames = parse_context(contexts[index], names_);
      if (!frames) fail("[{}] is not a calling context", excerpt(contexts[index]));
      ProfileNode& node = profile_.root->descend(*frames);
      for (const CountedEdge& branch : counts.branches.in(ContextId{index})) {
        edges.branches.push_back({branch, &node});
      }
      if (node.is_root()) continue;
      node.ensure_samples();
      for (const CountedEdge& range : counts.ranges.in(ContextId{index})) {
        edges.ranges.push_back({range, &node});
      }
    }
    return edges;
  }

  std::string encode() {
    const EncodingOptions& encoding = options_.encoding;
    if (encoding.format == ProfileFormat::kText) {
      warn_of_text_losses();
      return write_text_profile(profile_);
    }
    const std::vector<Name> symbols = encoding.lists_symbols
                                          ? all_function_names(binary_, options_, names_)
                                          : std::vector<Name>();
    return write_extbinary_profile(profile_, symbols, encoding);
  }

  void warn_of_text_losses() {
    bool shows_preinlining = false;
    for_each_sampled(*profile_.root, [&](const ProfileNode& node) {
      shows_preinlining |= (node.samples()->attributes & kShouldBeInlined) != 0;
    });
    const auto warn_if = [this](bool is_lost, std::string_view what) {
      if (!is_lost) return;
      report_.warnings.push_back(
          fmt::format("a text profile cannot {}; use --format extbinary", what));
    };
    warn_if(profile_.is_flow_sensitive, "say that its discriminators are flow-sensitive");
    warn_if(profile_.is_preinlined && !shows_preinlining && report_.functions > 0,
            "say that the pre-inliner chose to inline nothing");
    warn_if(options_.encoding.lists_symbols, "hold the symbol list");
    warn_if(options_.encoding.uses_md5, "hold MD5 names");
    warn_if(options_.encoding.compresses, "be compressed");
  }

  const Binary& binary_;
  const ProfileOptions& options_;
  NameTable names_;
  Profile profile_;
  InliningFacts facts_;
  ProfileReport report_;
};

}  // namespace

void require_profilable(const Binary& binary, const ProfileOptions& options) {
  const BinaryFeatures features = binary.features();
  if (uses_probes(binary, options) || features.has_debug_info) return;
  if (features.has_probes && !features.has_symbols) {
    fail(
        "{} has pseudo probes but no symbol table to locate them; use the unstripped binary or "
        "pass its debug file",
        binary.elf().name());
  }
  fail(
      "{} has no {}debug info; build it with -g -fpseudo-probe-for-profiling, or pass its debug "
      "file",
      binary.elf().name(), features.has_probes ? "" : "pseudo probes and no ");
}

SampleProfile make_sample_profile(const Binary& binary, ExecutionCounts counts,
                                  const ProfileOptions& options) {
  Pipeline pipeline(binary, options);
  const size_t context_count = counts.contexts.size();
  pipeline.build(GroupedCounts(std::move(counts), context_count), nullptr);
  return std::move(pipeline).finish();
}

SampleProfile make_sample_profile(const Binary& binary, ExecutionCounts counts,
                                  const std::vector<std::string>& contexts,
                                  const ProfileOptions& options) {
  if (uses_probes(binary, options) && !options.ignores_stacks) {
    fail(
        "contexts that name source lines do not fit the probes of {}; pass "
        "--use-dwarf-correlation",
        binary.elf().name());
  }
  Pipeline pipeline(binary, options);
  pipeline.build(GroupedCounts(std::move(counts), contexts.size()), &contexts);
  return std::move(pipeline).finish();
}

SampleProfile rewrite_sample_profile(const Binary& binary, std::string_view text,
                                     std::string_view name, const ProfileOptions& options) {
  Pipeline pipeline(binary, options);
  pipeline.read(text, name);
  return std::move(pipeline).finish();
}

}  // namespace forerun
