#pragma once

#include <cstdint>
#include <optional>

#include "base/parallel.h"

namespace forerun {

enum class ProfileFormat : uint8_t { kExtbinary, kText };

// Negative limits mean no limit.
struct ContextOptions {
  int longest_recursion = -1;  // The longest cycle of frames whose repeats collapse.
  int max_depth = -1;
  int max_address_depth = -1;  // Counted in real frames, before inlined ones are added.
  bool infers_tail_calls = true;
  uint32_t max_tail_calls = UINT32_MAX;
  bool restores_merged_calls = true;
};

// A cutoff is a share of all samples, in millionths. A count overrides the cutoff beside it.
struct ThresholdOptions {
  uint32_t hot_cutoff = 990'000;
  std::optional<uint64_t> hot_count;
  uint32_t cold_cutoff = 999'999;
  std::optional<uint64_t> cold_count;
};

struct PreInlinerOptions {
  bool is_enabled = true;
  bool measures_code = true;  // Sizes are machine bytes, not numbers of profile entries.
  bool replays_inlining = false;
  bool sorts_cycles = true;
  // Whether to inline across source files. By default, if the binary was built with LTO.
  std::optional<bool> assumes_lto;
  // Whether to leave out the calls that clang never inlines, and whose counts it would then drop.
  bool follows_clang = true;
  uint32_t hot_size = 1500;
  uint32_t cold_size = 0;
  uint32_t factor_if_inlined_before = 100;
  uint32_t growth_factor = 12;
  uint32_t min_budget = 100;
  uint32_t max_budget = 50'000;
};

struct ColdOptions {
  bool trims = false;
  std::optional<bool> merges;  // By default, only if the pre-inliner is off.
  uint32_t merged_depth = 1;
};

struct EncodingOptions {
  ProfileFormat format = ProfileFormat::kExtbinary;
  bool uses_md5 = false;
  bool compresses = false;
  bool lists_symbols = false;
};

struct ProfileOptions {
  bool ignores_stacks = false;
  bool prefers_lines = false;  // To probes.
  bool accepts_symbols = true;
  bool fills_all_functions = false;
  bool recomputes_totals = false;
  bool smooths_counts = true;
  bool counts_lines_by_scope = true;
  bool shares_folded_counts = true;
  std::optional<bool> nests;  // By default, see should_nest().
  bool copies_into_base = false;
  bool marks_all_preinlined = false;
  double density_threshold = 50;
  uint32_t density_cutoff = 990'000;
  unsigned threads = available_cpus();

  ContextOptions contexts;
  ThresholdOptions thresholds;
  PreInlinerOptions pre_inliner;
  ColdOptions cold;
  EncodingOptions encoding;
};

// In a nested line-based profile, clang gives weight 0 to a nested call that it does not inline,
// and the binary does not show which calls those are. Full contexts have no such rule.
inline bool should_nest(const ProfileOptions& options, bool uses_probes) {
  return options.nests.value_or(uses_probes || !options.pre_inliner.follows_clang);
}

// Where llvm-profgen's behaviour differs from the defaults above.
inline ProfileOptions llvm_profgen_options() {
  return {.smooths_counts = false,
          .counts_lines_by_scope = false,
          .shares_folded_counts = false,
          .contexts = {.restores_merged_calls = false},
          .pre_inliner = {.assumes_lto = true, .follows_clang = false}};
}

}  // namespace forerun
