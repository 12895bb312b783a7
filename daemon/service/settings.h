// The daemon's settings. Each has one name, in the configuration file and as an option.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "daemon/capture/cgroups.h"
#include "daemon/capture/sampling_plan.h"
#include "daemon/store/snapshot_store.h"

namespace forerun {

inline constexpr std::string_view kDefaultConfigFile = "/etc/forerun/forerun.conf";

struct Settings {
  std::filesystem::path store = "/var/lib/forerun";
  std::chrono::duration<double> interval = std::chrono::minutes(5);
  Retention retention;

  CgroupSelection cgroups;
  std::vector<std::string> executables;

  SamplingRequest sampling{.frequency_hz = 100};  // The budget may allow less.
  double cpu_share = 0.005;                       // Of all the host's CPUs.
  uint64_t memory_bytes = 125'000'000;            // Without the allowance per CPU.

  bool profiles_heap = false;
  double heap_share = 0.01;  // Of each process's time.

  std::chrono::duration<double> profile_window = std::chrono::hours(24);
  bool writes_profiles = true;
  uint64_t profile_memory_bytes = 1'000'000'000;
  std::optional<std::filesystem::path> metrics_file;
};

struct SettingKind {
  std::string_view name;
  std::string_view value_name;
  std::string_view help;
  // Throws an Error that says what it expected.
  void (*set)(Settings& settings, std::string_view value);
  // Only for a setting that may be given more than once.
  void (*clear)(Settings& settings) = nullptr;
};

std::span<const SettingKind> setting_kinds();

// Where settings come from, kept so that they can be read again.
struct SettingsSource {
  struct Option {
    const SettingKind* kind;
    std::vector<std::string> values;
  };

  std::optional<std::filesystem::path> file;  // If not set, the default one, if it exists.
  std::vector<Option> options;                // Each replaces what the file says.

  // Throws an Error that names the line or the option.
  Settings read() const;
  // Throws an Error that names the option.
  Settings apply_options(Settings settings) const;
};

// `name` is what messages call the text.
Settings parse_config(std::string_view text, const std::string& name);

}  // namespace forerun
