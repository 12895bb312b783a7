#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "output/sample_profile.h"
#include "snapshot/snapshot.h"

namespace forerun {

// For example "context-sensitive, pseudo probes".
std::string describe_kind(const ProfileReport& report);

// For example "12 (0.3%) ranges lie outside every known function".
std::string describe_share(uint64_t count, uint64_t total, std::string_view what);

// A caveat, if any of `samples` were taken without branches.
std::optional<std::string> describe_inferred_branches(const BinarySamples& samples);

// A line for each cause of skipped ranges.
std::vector<std::string> describe_skipped(const ProfileReport& report);

}  // namespace forerun
