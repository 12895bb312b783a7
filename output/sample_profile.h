#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "output/profile_options.h"
#include "symbolize/binary.h"
#include "unwind/execution_counts.h"

namespace forerun {

struct ProfileReport {
  bool is_context_sensitive = false;
  bool uses_probes = false;
  bool is_flow_sensitive = false;

  size_t functions = 0;
  uint64_t total_samples = 0;
  // Samples per profile entry in the hot functions. Below the threshold, more samples would help.
  double density = 0;
  double density_threshold = 0;

  // Executed ranges, by weight: all of them, and by cause those that were skipped or degraded. A
  // cause completes "N ranges ...".
  uint64_t ranges = 0;
  std::map<std::string_view, uint64_t> skipped;
  std::vector<std::string> warnings;
};

struct SampleProfile {
  std::string bytes;
  ProfileReport report;
};

// Throws, naming the fix, if the binary has too little information for any kind of profile.
void require_profilable(const Binary& binary, const ProfileOptions& options);

// Builds the profile that clang reads. Its kind follows from the binary: by probes if it has them,
// otherwise by lines. The bytes depend neither on the number of threads nor on the order of
// `counts`.
SampleProfile make_sample_profile(const Binary& binary, ExecutionCounts counts,
                                  const ProfileOptions& options);

// The same for counts whose contexts are already source frames, such as "main:3 @ f". A context id
// is then a position in `contexts`.
SampleProfile make_sample_profile(const Binary& binary, ExecutionCounts counts,
                                  const std::vector<std::string>& contexts,
                                  const ProfileOptions& options);

// Applies the post-processing in `options` to a profile in text form. `name` is for messages.
SampleProfile rewrite_sample_profile(const Binary& binary, std::string_view text,
                                     std::string_view name, const ProfileOptions& options);

}  // namespace forerun
