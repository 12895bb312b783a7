// The shell patterns by which users choose what to sample.
#pragma once

#include <string>
#include <string_view>

namespace forerun {

// Both throw an Error that says what they expected.
// As systemctl does, this takes a name without a type for a service's.
std::string parse_unit(std::string_view text);
std::string parse_executable(std::string_view text);

// A pattern with a slash is for the whole path, and one without for the file's name.
bool matches_executable(const std::string& pattern, const std::string& path);

}  // namespace forerun
