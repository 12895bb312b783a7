#include "daemon/commands/profile_advice.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "daemon/commands/profile_failure.h"

namespace forerun {

std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("_-+./=").contains(letter);
  };
  if (std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

std::optional<std::string> build_advice(const std::string& name, const Binary& binary) {
  const BinaryFeatures features = binary.features();
  if (features.has_usable_probes()) return std::nullopt;
  if (is_go_program(binary.elf()))
    return fmt::format("{} is a Go program, so it will get no profile for clang.", name);
  if (features.has_probes) {
    return fmt::format(
        "{} has pseudo probes but no symbol table to locate them. Give the unstripped file to "
        "`forerun export --binary` afterwards.",
        name);
  }
  if (features.has_debug_info) {
    return fmt::format(
        "{} has no pseudo probes, so its profile will go by source lines, which is less exact. "
        "Add -fpseudo-probe-for-profiling to its compiler flags.",
        name);
  }
  return fmt::format(
      "{} has neither pseudo probes nor debug info, so it will get no profile. Compile it with -g "
      "-fpseudo-probe-for-profiling or, "
      "if it was stripped, give the unstripped file to `forerun export --binary` afterwards.",
      name);
}

uint64_t sample_count(const BinarySamples& samples) {
  uint64_t count = 0;
  for (const auto& [method, counts] : samples.by_method) count += counts.samples;
  return count;
}

uint64_t samples_wanted(const BinarySamples& samples, const ProfileReport& report) {
  const double for_density = static_cast<double>(sample_count(samples)) * report.density_threshold /
                             std::max(report.density, 0.1);
  // Samples whose counts were dropped do not count toward the minimum.
  const double for_minimum = kMinProfileSamples / std::max(1 - get_dropped_share(report), 0.01);
  return static_cast<uint64_t>(std::max(for_minimum, for_density));
}

std::string sufficiency(const BinarySamples& samples, const ProfileReport& report,
                        std::chrono::duration<double> recorded) {
  const uint64_t count = sample_count(samples);
  const double shortfall = static_cast<double>(samples_wanted(samples, report)) /
                           static_cast<double>(std::max<uint64_t>(count, 1));
  if (shortfall <= 1) return fmt::format("{} samples, which is enough", count);
  return fmt::format(
      "{} samples, which is too few: record about {} more", count,
      describe_duration(std::max(recorded * (shortfall - 1), std::chrono::duration<double>(1))));
}

std::string clang_flags(const ProfileReport& report, const std::filesystem::path& profile) {
  return fmt::format(
      "-O2 {}{} {}",
      report.uses_probes ? "-g -fpseudo-probe-for-profiling" : "-g -fdebug-info-for-profiling",
      report.is_flow_sensitive ? " -mllvm -enable-fs-discriminator" : "",
      shell_word("-fprofile-sample-use=" + profile.string()));
}

std::string describe_duration(std::chrono::duration<double> duration) {
  const double seconds = duration.count();
  if (seconds < 10) return fmt::format("{:.1f} s", seconds);
  if (seconds < 120) return fmt::format("{:.0f} s", seconds);
  return seconds < 7200 ? fmt::format("{:.0f} min", seconds / 60)
                        : fmt::format("{:.0f} h", seconds / 3600);
}

}  // namespace forerun
