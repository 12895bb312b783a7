#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

#include "base/hash_map.h"

namespace forerun {

// LLVM's identifier for a function: the first eight bytes of the MD5 of its linkage name.
enum class Guid : uint64_t {};
Guid guid_of(std::string_view name);

struct FunctionName {
  std::string text;
  Guid guid;
};

// An interned name: within one table, equal names are the same pointer.
using Name = const FunctionName*;

class NameTable {
 public:
  Name intern(std::string_view text);

 private:
  std::deque<FunctionName> names_;
  HashMap<std::string_view, Name> by_text_;
};

// -funique-internal-linkage-names adds this and a hash of the file's path to a static function.
inline constexpr std::string_view kUniqueSuffix = ".__uniq.";

// The name that clang looks a function up by: without ThinLTO's ".llvm.N" and ".part.N".
std::string_view profile_name(std::string_view symbol);

// The function that a symbol is a piece or a clone of: also without ".cold", ".resume" and the
// like.
std::string_view source_function_name(std::string_view symbol);

}  // namespace forerun
