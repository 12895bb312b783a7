#pragma once

#include <string>
#include <string_view>

namespace forerun {

enum class NameDetail : uint8_t { kName, kSignature };

// A C++ or Rust symbol as its source spells it; any other as it is. The suffixes that compilers
// give to a function's clones and pieces are dropped.
std::string demangle(std::string_view symbol, NameDetail detail);

// For narrow places: "a::b<c<d>>::e" becomes "a::b<…>::e", without anonymous or inline namespaces.
std::string abbreviate(std::string_view name);

}  // namespace forerun
