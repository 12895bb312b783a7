#include <algorithm>
#include <cmath>

#include "output/doctor/checks.h"
#include "output/profile/extbinary_reader.h"
#include "output/profile/smoothing.h"
#include "output/profile/summary.h"
#include "output/profile/text_format.h"

namespace forerun {
namespace {

using enum Severity;

// Clang refuses a source file in which this many hot functions, or more, are mostly stale.
constexpr size_t kHotFunctionsForError = 50;
constexpr double kStaleShareForError = 0.8;

class SampleChecker {
 public:
  explicit SampleChecker(const ProfileCheck& check)
      : check_(check),
        is_text_(!is_binary_sample_profile(check.profile)),
        file_(is_text_ ? StoredProfile{read_text_profile(check.profile, check.name, names_)}
                       : read_extbinary_profile(check.profile, check.name)),
        profile_(file_.profile),
        summary_(profile_) {}

  Findings run() && {
    if (summary_.total == 0) {
      findings_.add(kFailure, "It holds no samples. Record while the program is busy.");
      return std::move(findings_);
    }
    findings_.add(kFine, "A sample profile by {}, as {}.",
                  profile_.uses_probes ? "pseudo probes" : "source lines",
                  is_text_ ? "text" : "extbinary");
    if (fits_kind_of_build()) check_staleness();
    check_flow_sensitivity();
    check_content();
    return std::move(findings_);
  }

 private:
  bool fits_kind_of_build() {
    const BuildFacts& build = check_.build;
    if (profile_.uses_probes && !build.has_probes) {
      findings_.add(
          kFailure,
          "Clang ignores it in a build without pseudo probes. Add -fpseudo-probe-for-profiling.");
      return false;
    }
    if (!profile_.uses_probes && !build.has_debug_info) {
      findings_.add(kFailure, "It cannot be matched with a binary that has no debug info. Add -g.");
      return false;
    }
    if (!profile_.uses_probes && build.has_probes) {
      findings_.add(kWarning,
                    "It was not made from a build with pseudo probes, as this one is, so blocks "
                    "within a line will not match. Record this build.");
    }
    return true;
  }

  void check_staleness() {
    const BuildFunctions functions = profile_.uses_probes
                                         ? BuildFunctions::from_probes(check_.binary)
                                         : BuildFunctions::from_debug_info(check_.binary);
    Staleness staleness(functions);
    for_each_sampled(*profile_.root,
                     [&](const ProfileNode& node) { match(node, functions, staleness); });
    staleness.report("samples", check_.staleness, findings_);
    if (profile_.uses_probes) check_refusal(functions);
  }

  void match(const ProfileNode& node, const BuildFunctions& functions, Staleness& staleness) const {
    const FunctionName name{file_.has_hashed_names ? "" : node.function()->text,
                            node.function()->guid};
    const FunctionSamples& samples = *node.samples();
    const BuildFunctions::Function* function = functions.find(name.guid);
    if (function == nullptr && !file_.keeps_unique_suffixes && !profile_.uses_probes)
      function = functions.find_without_suffix(name.guid);

    if (function == nullptr) {
      staleness.add(name, staleness.explain_missing(name), samples.body_sum());
    } else if (function->is_ignored_clone) {
      staleness.add(name, Fit::kCloneIgnored, samples.body_sum());
    } else if (!file_.keeps_unique_suffixes && function->name.contains(kUniqueSuffix) &&
               functions.find(name.guid) != nullptr) {
      staleness.add(name, Fit::kSuffixIgnored, samples.body_sum());
    } else if (profile_.uses_probes) {
      staleness.add(name,
                    function->checksum == samples.checksum ? Fit::kMatches : Fit::kOtherChecksum,
                    samples.body_sum());
    } else {
      for (const auto& [location, count] : samples.body())
        staleness.add(
            name,
            function->line_offsets.contains(location.offset) ? Fit::kMatches : Fit::kOtherLines,
            count);
    }
  }

  void check_refusal(const BuildFunctions& functions) {
    const uint64_t hot_count = summary_.hot_count({});
    HashMap<Guid, bool> is_stale;
    for (const ProfileNode* node : top_level_profiles(profile_)) {
      const BuildFunctions::Function* function = functions.find(node->function()->guid);
      if (function != nullptr && node->samples()->total >= hot_count)
        is_stale[node->function()->guid] = function->checksum != node->samples()->checksum;
    }
    const size_t stale =
        std::ranges::count_if(is_stale, [](const auto& each) { return each.second; });
    if (stale >= kStaleShareForError * kHotFunctionsForError) {
      findings_.add(kWarning,
                    "{} of {} hot functions have other checksums. Clang stops with an error at a "
                    "source file in which 80% of at least 50 do.",
                    stale, is_stale.size());
    }
  }

  void check_flow_sensitivity() {
    const bool build_is = check_.build.has_flow_sensitive_discriminators;
    if (build_is && is_text_) {
      findings_.add(
          kWarning,
          "The build is flow-sensitive, which a text profile cannot say. Export it as extbinary.");
    } else if (build_is && !profile_.is_flow_sensitive) {
      findings_.add(kWarning,
                    "The build is flow-sensitive and the profile is not. Record this build.");
    } else if (!build_is && profile_.is_flow_sensitive) {
      findings_.add(kWarning,
                    "The profile is flow-sensitive and the build is not. Add -mllvm "
                    "-enable-fs-discriminator, with LTO at the link too.");
    }
  }

  void check_content() {
    bool has_calls = false, has_attributes = false;
    for_each_sampled(*profile_.root, [&](const ProfileNode& node) {
      has_calls |= node.samples()->head > 0 || !node.samples()->calls().empty();
      has_attributes |= node.samples()->attributes != 0;
    });
    const ProfileOptions defaults;
    if (const double density =
            density_of(profile_, defaults.density_cutoff) / smoothing_factor_of(profile_);
        density < defaults.density_threshold) {
      findings_.add(kWarning,
                    "It has too few samples: its density is {:.1f}, and should reach {:g}. Record "
                    "about {:.0f} times as long.",
                    density, defaults.density_threshold,
                    std::ceil(defaults.density_threshold / std::max(density, 0.1)));
    }
    if (!has_calls) {
      findings_.add(kWarning,
                    "It has no entry counts or call targets, so it cannot guide inlining. Record "
                    "with branches.");
    }
    if (is_text_ && has_attributes && !profile_.has_contexts && !profile_.is_preinlined) {
      findings_.add(kWarning,
                    "As text, it no longer says that the pre-inliner ran. Export it as extbinary.");
    }
    if (file_.lists_symbols) {
      findings_.add(kNote,
                    "It has a symbol list: clang takes listed functions without samples as cold.");
    }
    if (file_.has_vtables) findings_.add(kNote, "It has vtable counts, which clang does not use.");
  }

  const ProfileCheck& check_;
  bool is_text_;
  NameTable names_;
  StoredProfile file_;
  const Profile& profile_;
  Summary summary_;
  Findings findings_;
};

}  // namespace

Findings check_sample_profile(const ProfileCheck& check) { return SampleChecker(check).run(); }

}  // namespace forerun
