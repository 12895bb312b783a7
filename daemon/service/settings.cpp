#include "daemon/service/settings.h"

#include <fmt/format.h>
#include <boost/algorithm/string/replace.hpp>

#include <algorithm>
#include <charconv>

#include "base/duration.h"
#include "base/error.h"
#include "base/text.h"
#include "daemon/capture/target_patterns.h"
#include "daemon/import/input_stream.h"

namespace forerun {
namespace {

namespace fs = std::filesystem;
using Seconds = std::chrono::duration<double>;

struct Unit {
  std::string_view name;
  double factor;
};

struct Bounds {
  double least;
  double most;
  std::string_view words;
};

double parse_quantity(std::string_view text, std::initializer_list<Unit> units, Bounds bounds) {
  double number = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, number);
  const Unit* unit = std::ranges::find(units, trim_front({stop, end}), &Unit::name);
  const double value = error == std::errc() && unit != units.end() ? number * unit->factor : -1;
  if (value >= bounds.least && value <= bounds.most) return value;
  fail("expected {}", bounds.words);
}

Seconds parse_time(std::string_view text, double least, std::string_view words) {
  Seconds duration{};
  try {
    duration = parse_duration(text);
  } catch (const Error& error) {
    fail("{}; expected {}", error.what(), words);
  }
  if (duration.count() < least || duration.count() > 1e9) fail("expected {}", words);
  return duration;
}

uint64_t parse_size(std::string_view text, double least, std::string_view words) {
  return static_cast<uint64_t>(parse_quantity(text,
                                              {{"kB", 1e3},
                                               {"KB", 1e3},
                                               {"MB", 1e6},
                                               {"GB", 1e9},
                                               {"TB", 1e12},
                                               {"KiB", 0x1p10},
                                               {"MiB", 0x1p20},
                                               {"GiB", 0x1p30},
                                               {"TiB", 0x1p40},
                                               {"K", 0x1p10},
                                               {"M", 0x1p20},
                                               {"G", 0x1p30},
                                               {"T", 0x1p40}},
                                              {least, 1e18, words}));
}

bool parse_switch(std::string_view text) {
  if (text == "yes" || text == "true" || text == "on") return true;
  if (text == "no" || text == "false" || text == "off") return false;
  fail("expected yes or no");
}

std::optional<branch_source> parse_branch_source(std::string_view text) {
  for (const branch_source source : {SOURCE_LBR, SOURCE_RUN_AHEAD, SOURCE_NONE}) {
    if (text == name_of(source)) return source;
  }
  if (text != "auto") fail("expected auto, lbr, runahead or none");
  return std::nullopt;
}

using Text = std::string_view;

constexpr SettingKind kKinds[] = {
    {"store", "DIR", "Where snapshots and profiles go (default: /var/lib/forerun)",
     [](Settings& to, Text text) { to.store = fs::absolute(text); }},
    {"interval", "TIME", "The time between snapshots (default: 5m)",
     [](Settings& to, Text text) {
       to.interval = parse_time(text, 0.1, "a time from 100ms, such as 5m");
     }},
    {"keep-for", "TIME", "Delete older snapshots (default: 7d)",
     [](Settings& to, Text text) {
       to.retention.max_age = parse_time(text, 1, "a time from 1s, such as 7d");
     }},
    {"keep-size", "SIZE", "Delete the oldest snapshots beyond this (default: 1GiB)",
     [](Settings& to, Text text) {
       to.retention.max_bytes = parse_size(text, 1, "a size such as 1GiB");
     }},
    {"cgroup", "PATH", "Sample only this cgroup v2 folder; may be repeated",
     [](Settings& to, Text text) { to.cgroups.folders.push_back(fs::absolute(text)); },
     [](Settings& to) { to.cgroups.folders.clear(); }},
    {"unit", "PATTERN", "Sample only the systemd units that match; may be repeated",
     [](Settings& to, Text text) { to.cgroups.units.push_back(parse_unit(text)); },
     [](Settings& to) { to.cgroups.units.clear(); }},
    {"executable", "PATTERN", "Sample only the programs that match; may be repeated",
     [](Settings& to, Text text) { to.executables.push_back(parse_executable(text)); },
     [](Settings& to) { to.executables.clear(); }},
    {"branches", "SOURCE", "auto (the default, which is runahead), lbr, runahead or none",
     [](Settings& to, Text text) { to.sampling.source = parse_branch_source(text); }},
    {"frequency", "HZ", "The most samples per second of CPU time (default: 100)",
     [](Settings& to, Text text) {
       to.sampling.frequency_hz = static_cast<uint32_t>(parse_quantity(
           text, {{"", 1}, {"Hz", 1}}, {1, kMaxFrequencyHz, "a number from 1 to 10000"}));
     }},
    {"cpu-budget", "SHARE", "The share of the host's CPU time to stay within (default: 0.5%)",
     [](Settings& to, Text text) {
       to.cpu_share =
           parse_quantity(text, {{"%", 0.01}}, {0.0001, 1, "a share from 0.01% to 100%"});
     }},
    {"memory-budget", "SIZE", "The memory to stay within, plus 0.5 MB per CPU (default: 125MB)",
     [](Settings& to, Text text) {
       to.memory_bytes = parse_size(text, 100e6, "a size from 100MB");
     }},
    {"heap", "yes|no", "Whether to sample allocations too (default: no)",
     [](Settings& to, Text text) { to.profiles_heap = parse_switch(text); }},
    {"heap-budget", "SHARE", "How much allocator probes may slow each process (default: 1%)",
     [](Settings& to, Text text) {
       to.heap_share = parse_quantity(text, {{"%", 0.01}}, {0, 1, "a share from 0% to 100%"});
     }},
    {"profiles", "yes|no", "Whether to keep rolling profiles in the store (default: yes)",
     [](Settings& to, Text text) { to.writes_profiles = parse_switch(text); }},
    {"profile-window", "TIME", "The time that rolling profiles and status cover (default: 24h)",
     [](Settings& to, Text text) {
       to.profile_window = parse_time(text, 1, "a time from 1s, such as 24h");
     }},
    {"profile-memory", "SIZE", "The memory for building one rolling profile (default: 1GB)",
     [](Settings& to, Text text) {
       to.profile_memory_bytes = parse_size(text, 10e6, "a size from 10MB");
     }},
    {"metrics-file", "FILE", "Where Prometheus metrics go (default: metrics.prom in the store)",
     [](Settings& to, Text text) { to.metrics_file = fs::absolute(text); }},
};

// An empty selection would mean the whole machine, which nobody should get by accident.
void set(Settings& settings, const SettingKind& kind, std::string_view value) {
  if (value.empty()) fail("the value is missing");
  kind.set(settings, value);
}

// Without quotes around it, or a comment after it.
std::string_view value_in(std::string_view text) {
  text = trim_front(text);
  if (text.starts_with('"') || text.starts_with('\'')) {
    const size_t close = text.find(text.front(), 1);
    if (close == std::string_view::npos) fail("the quote is not closed");
    if (const auto rest = trim_front(text.substr(close + 1)); !rest.empty() && rest.front() != '#')
      fail("there is text after the quote");
    return text.substr(1, close - 1);
  }
  if (text.starts_with('#')) return {};
  return trim_back(text.substr(0, std::min(text.find(" #"), text.find("\t#"))));
}

void apply_line(Settings& settings, std::string_view line) {
  if (!line.contains('=')) fail("expected NAME = VALUE");
  const std::string_view name = trim_back(take_until(line, "="));
  const SettingKind* kind = std::ranges::find(kKinds, name, &SettingKind::name);
  if (kind == std::end(kKinds))
    fail("there is no such setting; `forerun daemon --help` lists them");
  set(settings, *kind, value_in(line));
}

Settings read_config(const fs::path& path) {
  constexpr uint64_t kLargestFile = 1 << 20;
  InputStream input(fs::absolute(path));
  input.expect_text("expected lines of NAME = VALUE");
  return parse_config(input.read_rest(kLargestFile), path);
}

}  // namespace

std::span<const SettingKind> setting_kinds() { return kKinds; }

Settings parse_config(std::string_view text, const std::string& name) {
  // A lone carriage return would hide the next line in a comment. No-break spaces come by pasting.
  std::string plain(text);
  boost::replace_all(plain, "\r\n", "\n");
  boost::replace_all(plain, "\r", "\n");
  boost::replace_all(plain, "\u00a0", " ");
  text = plain;

  Settings settings;
  take_prefix(text, kByteOrderMark);
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = trim_front(take_line(text));
    if (line.empty() || line.front() == '#' || line.front() == ';') continue;
    try {
      apply_line(settings, line);
    } catch (const Error& error) {
      fail("{}:{}: `{}`: {}", name, number, excerpt(line), error.what());
    }
  }
  return settings;
}

Settings SettingsSource::read() const {
  const fs::path path = file.value_or(kDefaultConfigFile);
  return apply_options(file || fs::exists(path) ? read_config(path) : Settings());
}

Settings SettingsSource::apply_options(Settings settings) const {
  for (const auto& [kind, values] : options) {
    if (kind->clear != nullptr) kind->clear(settings);
    for (const std::string& value : values) {
      try {
        set(settings, *kind, value);
      } catch (const Error& error) {
        fail("--{} {}: {}", kind->name, excerpt(value), error.what());
      }
    }
  }
  return settings;
}

}  // namespace forerun
