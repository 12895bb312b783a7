#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/hash_map.h"
#include "output/profile/profile_tree.h"
#include "output/profile/sampled_code.h"

namespace forerun {

// The bytes that each copy of a function takes in the binary, without what is inlined in it. An
// inlined copy is often much smaller than the function, and the pre-inliner should know.
class CodeSizes {
 public:
  // Measures the copies within `functions`.
  CodeSizes(const SampledCode& code, const HashSet<Name>& functions);

  // The size of the copy whose inlined callers match most of the node's context. Where none
  // matches, that of the nearest copy.
  uint32_t size_of(const ProfileNode& node) const;

 private:
  // A copy's path is a list of keys: its function, then each inlined call outward.
  struct Copy {
    Name function;
    CallKey caller_key;
    ScopeId caller;
    uint32_t size = 0;
  };

  void add_debug_scopes(const FunctionPart& part, bool uses_probes);
  void add_probe_scopes(const ProbeTable& probes, const HashSet<Name>& functions);
  ScopeId add_copy(Name function, ScopeId caller, Location site);
  std::optional<CallKey> key_at(ScopeId id, size_t depth) const;
  std::strong_ordering compare_paths(ScopeId left, ScopeId right) const;

  std::vector<Copy> copies_;
  // The copies that have a size, one per path, sorted by path: a trie without nodes.
  std::vector<ScopeId> by_path_;
};

}  // namespace forerun
