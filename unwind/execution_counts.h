#pragma once

#include <cstdint>
#include <vector>

#include "base/address.h"
#include "base/hash_map.h"
#include "unwind/context_trie.h"

namespace forerun {

// Stands for the far end of a branch that enters or leaves the binary.
inline constexpr ElfAddress kForeignAddress{1};

// Two instructions in one context. As a range, straight-line execution from `from` to `to`, both
// included. As a branch, a taken one; the context is that of `from`, or of `to` if `from` is
// foreign.
struct ContextEdge {
  ContextId context;
  ElfAddress from;
  ElfAddress to;

  auto operator<=>(const ContextEdge&) const = default;
  friend size_t hash_value(const ContextEdge& edge) {
    return hash_words(edge.context, edge.from.value, edge.to.value);
  }
};

// How often each piece of one binary was seen to run, per calling context. Every profile is built
// from this, whatever the source of the samples.
struct ExecutionCounts {
  ContextTrie contexts;
  HashMap<ContextEdge, uint64_t> ranges;
  HashMap<ContextEdge, uint64_t> branches;

  // Adds `other`. Returns, for each of its contexts, the matching one here.
  std::vector<ContextId> add(const ExecutionCounts& other);
};

}  // namespace forerun
