// Detects profiles that are empty or that lost most of their counts.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "base/file.h"
#include "output/sample_profile.h"

namespace forerun {

// Why a binary that allocated has an empty heap profile.
inline constexpr std::string_view kNoAllocationSites = "the code that allocates has no debug info";

struct ProfileFailure {
  bool is_empty = false;  // Otherwise the profile is partial.
  std::string cause;      // Completes "the profile ...".
};

// The share of the executed ranges whose counts are missing from the profile.
double get_dropped_share(const ProfileReport& report);

// Includes diagnose_sample_loss().
std::optional<ProfileFailure> diagnose_profile(const ProfileReport& report, const Binary& binary,
                                               const std::map<std::string, uint64_t>& counters);

// Checks a snapshot's `counters` for samples that were lost whichever binary they hit.
std::optional<ProfileFailure> diagnose_sample_loss(const std::map<std::string, uint64_t>& counters);

// An empty profile is never written, and a partial one never replaces an existing file.
bool may_write_profile(const ProfileFailure& failure, const std::filesystem::path& path);

std::string format_profile_failure(const ProfileFailure& failure, const std::filesystem::path& path,
                                   bool is_written);

// Commits `bytes` to `output`, which is open on `path`, unless may_write_profile() forbids it.
// Then throws an Error if there is a `failure`.
void commit_profile(OutputFile& output, const std::filesystem::path& path, std::string_view bytes,
                    const std::optional<ProfileFailure>& failure);

}  // namespace forerun
