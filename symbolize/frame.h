#pragma once

#include <compare>
#include <cstdint>

#include "symbolize/names.h"

namespace forerun {

// A place within a function, as sample profiles name it.
struct Location {
  uint32_t offset = 0;  // A probe's id, or a line relative to the function's first.
  uint32_t discriminator = 0;

  constexpr auto operator<=>(const Location&) const = default;
};

struct Frame {
  Name function = nullptr;
  Location location;

  bool operator==(const Frame&) const = default;
};

// One copy of a function's body in the binary: the function itself, or a place where it is inlined.
enum class ScopeId : uint32_t {};
inline constexpr ScopeId kNoScope{UINT32_MAX};

}  // namespace forerun
