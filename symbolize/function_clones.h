#pragma once

#include <string_view>

#include "base/hash_map.h"
#include "symbolize/symbol_table.h"

namespace forerun {

// Recognises the versions of multiversioned functions, such as "f.avx2.0" of a function `f` with
// the target_clones attribute. It borrows the names in the symbol table.
class FunctionClones {
 public:
  explicit FunctionClones(const SymbolTable& symbols);

  bool is_version(std::string_view symbol) const;
  // Whether `symbol` is a version that clang gives no profile. It finds only those whose names have
  // a unique suffix.
  bool is_ignored(std::string_view symbol) const;

 private:
  HashSet<std::string_view> multiversioned_;
};

}  // namespace forerun
