#include "daemon/commands/profile_flags.h"

#include <CLI/CLI.hpp>

#include <type_traits>

namespace forerun {
namespace {

constexpr uint32_t kWhole = 1'000'000;

// As in LLVM's tools, a switch takes =0 or =1, and the last use of an option wins.
class FlagGroup {
 public:
  FlagGroup(CLI::App& command, std::string title) : command_(command), title_(std::move(title)) {}

  template <typename T>
  CLI::Option* add(const std::string& name, T& value, const std::string& help) {
    CLI::Option* option = nullptr;
    if constexpr (std::is_same_v<T, bool>) {
      option = command_.add_flag(name, value, help + (value ? " (on; =0 turns it off)" : ""));
    } else {
      option = command_.add_option(name, value, help)->capture_default_str()->type_name("N");
    }
    return finish(option);
  }

  CLI::Option* add(const std::string& name, std::optional<uint64_t>& value,
                   const std::string& help) {
    const auto set = [&value](const uint64_t& count) { value = count; };
    return finish(command_.add_option_function<uint64_t>(name, set, help)->type_name("N"))
        ->check(CLI::NonNegativeNumber.description(""));
  }

  CLI::Option* add(const std::string& name, std::optional<bool>& value, const std::string& help) {
    return finish(command_.add_flag_function(name, [&value](int64_t on) { value = on > 0; }, help));
  }

 private:
  CLI::Option* finish(CLI::Option* option) const { return option->group(title_)->take_last(); }

  CLI::App& command_;
  std::string title_;
};

CLI::Validator at_least(int lowest) { return CLI::Range(lowest, INT_MAX).description(""); }
CLI::Validator cutoff_up_to(uint32_t most) { return CLI::Range(0U, most).description(""); }

void add_kind_flags(FlagGroup group, ProfileOptions& options) {
  group.add("--ignore-stack-samples", options.ignores_stacks, "Leave out calling contexts");
  group.add("--use-dwarf-correlation", options.prefers_lines, "Use lines even if there are probes");
  group.add("--load-function-from-symbol", options.accepts_symbols,
            "With probes, also profile functions that lack debug info");
  group.add("--fill-zero-for-all-funcs", options.fills_all_functions,
            "Without contexts, list unsampled functions as cold");
  group.add("--update-total-samples", options.recomputes_totals,
            "Make each function's total the sum of its entries");
  group.add("--smooth-counts", options.smooths_counts,
            "Give code that no sample reached a small count instead of zero");
  group.add("--count-lines-by-scope", options.counts_lines_by_scope,
            "With lines, keep counts below callers without debug info, and list unexecuted lines");
  group.add("--share-folded-counts", options.shares_folded_counts,
            "Share counts among the functions that the linker folded into one");
  group.add("--threads", options.threads, "Threads to use; the output does not depend on it")
      ->check(CLI::Range(1, 1024).description(""));
}

void add_context_flags(FlagGroup group, ProfileOptions& options) {
  ContextOptions& contexts = options.contexts;
  group
      .add("--compress-recursion", contexts.longest_recursion,
           "Collapse repeated cycles of up to N frames; -1 for any")
      ->check(at_least(-1));
  group
      .add("--csprof-max-context-depth", contexts.max_depth,
           "Keep the N innermost callers; -1 for all")
      ->check(at_least(-1));
  group
      .add("--csprof-max-unsymbolized-context-depth", contexts.max_address_depth,
           "The same, not counting inlined callers")
      ->check(at_least(-1));
  group.add("--infer-missing-frames", contexts.infers_tail_calls,
            "Restore the frames that tail calls removed");
  group.add("--max-search-depth", contexts.max_tail_calls,
            "The most tail calls in a row to restore");
  group.add("--restore-merged-calls", contexts.restores_merged_calls,
            "Count calls whose probes the compiler dropped when it merged them");
  group.add("--gen-cs-nested-profile", options.nests,
            "Nest contexts inside their callers (on, except by lines with --preinline-like-clang)");
  group.add("--generate-merged-base-profiles", options.copies_into_base,
            "Also add nested contexts to their function's own profile");
}

void add_cold_flags(FlagGroup group, ProfileOptions& options) {
  group.add("--trim-cold-profile", options.cold.trims, "Drop cold functions and contexts");
  group.add("--csprof-merge-cold-context", options.cold.merges,
            "Merge cold contexts into shorter ones (on if the pre-inliner is off)");
  group
      .add("--csprof-max-cold-context-depth", options.cold.merged_depth,
           "The frames that a merged context keeps")
      ->check(at_least(1));
  ThresholdOptions& thresholds = options.thresholds;
  group
      .add("--profile-summary-cutoff-hot", thresholds.hot_cutoff,
           "The millionths of all samples that hot counts make up")
      ->check(cutoff_up_to(kWhole - 1));
  group
      .add("--profile-summary-cutoff-cold", thresholds.cold_cutoff,
           "The millionths beyond which counts are cold")
      ->check(cutoff_up_to(kWhole - 1));
  group.add("--profile-summary-hot-count", thresholds.hot_count, "A fixed hot threshold");
  group.add("--profile-summary-cold-count", thresholds.cold_count, "A fixed cold threshold");
  group.add("--profile-density-threshold", options.density_threshold,
            "Below this density, advise more samples");
  group
      .add("--profile-density-cutoff-hot", options.density_cutoff,
           "The millionths of all samples that density is taken over")
      ->check(cutoff_up_to(kWhole));
}

void add_pre_inliner_flags(FlagGroup group, ProfileOptions& options) {
  PreInlinerOptions& inliner = options.pre_inliner;
  group.add("--csspgo-preinliner", inliner.is_enabled, "Decide inlining for the whole program");
  group.add(
      "--preinline-across-files", inliner.assumes_lto,
      "Only right for a rebuild with LTO (default: convert does; export only by lines, with LTO)");
  group.add("--preinline-like-clang", inliner.follows_clang,
            "Leave out self-calls, and the indirect targets that clang does not promote");
  group.add("--use-context-cost-for-preinliner", inliner.measures_code,
            "Measure size in machine bytes, not profile entries");
  group.add("--csspgo-replay-preinline", inliner.replays_inlining,
            "Inline only what the profiled build inlined");
  group.add("--sample-profile-hot-inline-threshold", inliner.hot_size,
            "A hundredth of the size limit for the hottest calls");
  group.add("--sample-profile-cold-inline-threshold", inliner.cold_size,
            "The size limit for cold calls");
  group.add("--csspgo-preinliner-multiplier-for-previous-inlining",
            inliner.factor_if_inlined_before,
            "Multiplies the limit for a call that was inlined before");
  group.add("--sample-profile-inline-growth-limit", inliner.growth_factor,
            "A function's budget, as a multiple of its size");
  group.add("--sample-profile-inline-limit-min", inliner.min_budget, "The smallest budget");
  group.add("--sample-profile-inline-limit-max", inliner.max_budget, "The largest budget");
  group.add("--sort-profiled-scc-member", inliner.sorts_cycles,
            "Order mutually recursive functions by their hottest calls");
  group.add("--mark-all-context-preinlined", options.marks_all_preinlined,
            "Tell clang to inline everything that the profile nests");
}

void add_encoding_flags(FlagGroup group, EncodingOptions& encoding) {
  group.add("--use-md5", encoding.uses_md5, "Store hashes instead of names");
  group.add("--compress-all-sections", encoding.compresses, "Compress with zlib");
  group.add("--populate-profile-symbol-list", encoding.lists_symbols,
            "List all functions, so that clang takes unsampled ones as cold");
}

}  // namespace

void add_profile_flags(CLI::App& command, ProfileOptions& options) {
  add_kind_flags({command, "Profile"}, options);
  add_context_flags({command, "Contexts"}, options);
  add_cold_flags({command, "Hot and cold"}, options);
  add_pre_inliner_flags({command, "Pre-inliner"}, options);
  add_encoding_flags({command, "Extbinary"}, options.encoding);
}

void add_debug_file_flags(CLI::App& command, BinaryPaths& paths) {
  command.add_option("--debug-binary", paths.debug_file, "The binary's separate debug file")
      ->type_name("FILE");
  command.add_option("--dwp", paths.dwarf_package, "Its split DWARF package (default: BINARY.dwp)")
      ->type_name("FILE");
}

}  // namespace forerun
