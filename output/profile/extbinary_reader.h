#pragma once

#include <deque>
#include <string_view>

#include "output/profile/profile_tree.h"

namespace forerun {

// A profile, and what its file says beyond the counts. The defaults hold for text.
struct StoredProfile {
  Profile profile;
  std::deque<FunctionName> names;  // A hashed name's text is its GUID in decimal.
  bool has_hashed_names = false;
  // If not, clang drops the suffix from a static function's name before it looks that up.
  bool keeps_unique_suffixes = true;
  bool lists_symbols = false;
  bool has_vtables = false;
};

// Whether it starts like any of LLVM's binary forms.
bool is_binary_sample_profile(std::string_view content);

// `name` is what messages call the file.
StoredProfile read_extbinary_profile(std::string_view content, std::string_view name);

}  // namespace forerun
