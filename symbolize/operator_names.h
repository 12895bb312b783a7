// The linkage names of C++'s replaceable allocation functions. Placement forms do not count.
#pragma once

#include <string_view>

#include "base/text.h"

namespace forerun {

constexpr bool has_only_standard_parameters(std::string_view rest) {
  for (const std::string_view optional : {"St11align_val_t", "RKSt9nothrow_t", "12__hot_cold_t"})
    take_prefix(rest, optional);
  return rest.empty();
}

constexpr bool is_operator_new(std::string_view name) {
  return (take_prefix(name, "_Znwm") || take_prefix(name, "_Znam")) &&
         has_only_standard_parameters(name);
}

constexpr bool is_operator_delete(std::string_view name) {
  if (!take_prefix(name, "_ZdlPv") && !take_prefix(name, "_ZdaPv")) return false;
  take_prefix(name, "m");
  return has_only_standard_parameters(name);
}

}  // namespace forerun
