#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "output/profile/profile_tree.h"

// LLVM's text form of a sample profile.
namespace forerun {

std::string write_text_profile(const Profile& profile);
// `name` is what messages call the text.
Profile read_text_profile(std::string_view text, std::string_view name, NameTable& names);

// Contexts look like "main:3 @ f:2.1 @ g".
std::string format_context(std::span<const Frame> context);
std::optional<std::vector<Frame>> parse_context(std::string_view text, NameTable& names);

}  // namespace forerun
