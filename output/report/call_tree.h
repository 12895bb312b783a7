#pragma once

#include <vector>

#include "output/report/code_names.h"

namespace forerun {

struct TreeShape {
  bool has_inlined_frames = false;
  // Whether stacks start with these, as if they were functions.
  bool has_units = false;
  bool has_processes = false;
};

// One measure by chain of functions. Node 0 is the root, and parents precede their children.
struct CallTree {
  struct Node {
    uint32_t parent = 0;
    FunctionId function{};
    bool is_inlined = false;
    uint64_t self = 0;
  };

  std::vector<Node> nodes{Node{}};
  uint64_t total = 0;

  CallTree(const StackProfile& profile, CodeNames& names, Measure measure, TreeShape shape);

  // Innermost first, without the root.
  std::vector<const Node*> path_to(uint32_t node) const;
};

struct FunctionShare {
  FunctionId function{};
  uint64_t self = 0;
  uint64_t total = 0;  // With its callees. Recursion counts once.
};

// Every function in the tree, by falling `self` and then `total`.
std::vector<FunctionShare> rank_functions(const CallTree& tree, const CodeNames& names);

}  // namespace forerun
