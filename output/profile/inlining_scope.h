#pragma once

#include <span>

#include "base/hash_map.h"
#include "output/profile/profile_tree.h"
#include "symbolize/binary.h"

namespace forerun {

// What the compiler can inline into each function. Without LTO, that is only what the function's
// own compilation unit defines. Counts nested under a caller in another unit would be lost, because
// the callee's compilation looks only at profiles of functions that it defines.
class InliningScope {
 public:
  // Reads the units that hold `addresses`, which are sorted.
  InliningScope(const Binary& binary, std::span<const ElfAddress> addresses,
                const ProfileNode& root, unsigned threads);

  bool shows_lto() const { return shows_lto_; }
  bool are_compiled_together(Name function, Name callee) const;

 private:
  enum class UnitIndex : size_t {};

  bool shows_lto_ = false;
  HashMap<Name, UnitIndex> homes_;
  HashSet<std::pair<UnitIndex, Name>> definitions_;
};

}  // namespace forerun
