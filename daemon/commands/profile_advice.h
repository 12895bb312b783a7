// What to tell a person about a binary before it is profiled, and about its profile afterwards.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>

#include "output/sample_profile.h"
#include "snapshot/snapshot.h"

namespace forerun {

// What the build lacks for the best profile, and the fix.
std::optional<std::string> build_advice(const std::string& name, const Binary& binary);

// A few long traces through one loop reach any density. With this many samples, code that takes
// 0.3% of the time is almost surely seen.
inline constexpr uint64_t kMinProfileSamples = 1000;

uint64_t sample_count(const BinarySamples& samples);

// How many samples would be enough, judging by the profile that `samples` gave.
uint64_t samples_wanted(const BinarySamples& samples, const ProfileReport& report);

// The number of samples, and whether it is enough. `recorded` is the time that it took to get them.
std::string sufficiency(const BinarySamples& samples, const ProfileReport& report,
                        std::chrono::duration<double> recorded);

// The flags with which clang uses the profile.
std::string clang_flags(const ProfileReport& report, const std::filesystem::path& profile);

// Quoted, if a shell would change it.
std::string shell_word(const std::string& word);

// Such as "40 s" or "3 min".
std::string describe_duration(std::chrono::duration<double> duration);

}  // namespace forerun
