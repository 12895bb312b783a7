// Kinds of option that several commands have. Each variable must outlive parsing.
#pragma once

#include <CLI/CLI.hpp>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/duration.h"
#include "daemon/commands/snapshot_sources.h"

namespace forerun {

// Takes what parse_duration() does, such as 30s or 1h30m.
void add_duration(CLI::App& command, const std::string& name,
                  std::optional<std::chrono::duration<double>>& duration, const std::string& help,
                  BareNumber bare_number = BareNumber::kSeconds);

// Adds SOURCE... and --since.
void add_snapshot_selection(CLI::App& command, SnapshotSelection& selection);

// Adds --heap-cold-after.
void add_cold_lifetime(CLI::App& command, std::chrono::duration<double>& lifetime);

// Adds --debug-dir.
void add_debug_folders(CLI::App& command, std::vector<std::filesystem::path>& folders);

template <typename Value>
void add_choice(CLI::App& command, const std::string& name, Value& value,
                const std::vector<std::pair<std::string, Value>>& choices,
                const std::string& help) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& choice : choices) names.push_back(choice.first);
  const auto choose = [&value, choices](const std::string& chosen) {
    value = std::ranges::find(choices, chosen, &std::pair<std::string, Value>::first)->second;
  };
  command.add_option_function<std::string>(name, choose, help)
      ->check(CLI::IsMember(names))
      ->type_name("");
}

}  // namespace forerun
