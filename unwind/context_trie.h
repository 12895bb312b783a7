#pragma once

#include <cstdint>
#include <vector>

#include "base/address.h"
#include "base/hash_map.h"
#include "base/ids.h"

namespace forerun {

// A chain of calls within one binary. A frame from another binary starts a new chain at the root.
enum class ContextId : uint32_t {};
inline constexpr ContextId kRootContext{0};

// Interns contexts as parent links. A parent's id is always smaller than its children's.
class ContextTrie {
 public:
  static constexpr uint32_t kAnyDepth = UINT32_MAX;

  // A context keeps only its innermost `max_depth` calls, which must be at least one.
  explicit ContextTrie(uint32_t max_depth) : max_depth_(max_depth) {}
  ContextTrie() = default;

  // The context inside the call that `parent` makes and that returns to `return_address`.
  ContextId enter(ContextId parent, ElfAddress return_address);

  // Like enter(), but a cycle of calls that follows a copy of itself leads back to the end of that
  // copy, so recursion of any depth needs few nodes. Use only one of the two on a trie.
  ContextId enter_collapsing_cycles(ContextId parent, ElfAddress return_address);

  ContextId parent(ContextId context) const { return nodes_[index_of(context)].parent; }
  ElfAddress return_address(ContextId context) const {
    return nodes_[index_of(context)].return_address;
  }
  size_t size() const { return nodes_.size(); }
  uint32_t max_depth() const { return max_depth_; }

 private:
  struct Node {
    ContextId parent;
    ElfAddress return_address;

    bool operator==(const Node&) const = default;
    friend size_t hash_value(const Node& node) {
      return hash_words(node.parent, node.return_address.value);
    }
  };

  struct Chain {
    uint32_t depth = 0;
    ContextId without_outermost = kRootContext;  // Until it is first needed.
  };

  ContextId intern(const Node& call);
  ContextId without_outermost(ContextId context);
  ContextId end_of_repeated_cycle(const Node& call) const;

  uint32_t max_depth_ = kAnyDepth;
  std::vector<Node> nodes_{Node{}};
  std::vector<Chain> chains_{Chain{}};  // Beside `nodes_`, if there is a greatest depth.
  HashMap<Node, ContextId> children_;
};

}  // namespace forerun
