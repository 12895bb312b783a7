#include "output/report/call_tree.h"

#include <algorithm>

namespace forerun {
namespace {

class TreeBuilder {
 public:
  TreeBuilder(CallTree& tree, const StackTable& stacks, CodeNames& names, TreeShape shape)
      : tree_(tree), stacks_(stacks), names_(names), shape_(shape) {}

  uint32_t node_of(const LabelledStack& key) {
    const uint32_t root = root_of(key);
    uint32_t node = root;
    missing_.clear();
    for (StackId stack = key.stack; stack != kEmptyStack; stack = stacks_.caller(stack)) {
      if (const auto known = by_stack_.find({root, stack}); known != by_stack_.end()) {
        node = known->second;
        break;
      }
      missing_.push_back(stack);
    }
    for (; !missing_.empty(); missing_.pop_back()) {
      const std::span<const Place> places = names_.places_of(stacks_.innermost(missing_.back()));
      for (size_t level = 0; level < (shape_.has_inlined_frames ? places.size() : 1); ++level)
        node = child(node, places[level].function, level > 0);
      by_stack_[{root, missing_.back()}] = node;
    }
    return node;
  }

 private:
  uint32_t root_of(const LabelledStack& key) {
    const auto [root, is_new] = roots_.try_emplace({key.cgroup, key.process}, 0);
    if (!is_new) return root->second;
    for (const std::string_view label :
         {shape_.has_units ? unit_of(stacks_.text(key.cgroup)) : "",
          shape_.has_processes ? std::string_view(stacks_.text(key.process)) : ""}) {
      if (!label.empty()) root->second = child(root->second, names_.label(label), false);
    }
    return root->second;
  }

  uint32_t child(uint32_t parent, FunctionId function, bool is_inlined) {
    const auto [entry, is_new] =
        children_.try_emplace({parent, function, is_inlined}, tree_.nodes.size());
    if (is_new) tree_.nodes.push_back({parent, function, is_inlined});
    return entry->second;
  }

  CallTree& tree_;
  const StackTable& stacks_;
  CodeNames& names_;
  TreeShape shape_;
  HashMap<std::pair<TextId, TextId>, uint32_t> roots_;
  HashMap<std::pair<uint32_t, StackId>, uint32_t> by_stack_;
  HashMap<std::tuple<uint32_t, FunctionId, bool>, uint32_t> children_;
  std::vector<StackId> missing_;
};

}  // namespace

CallTree::CallTree(const StackProfile& profile, CodeNames& names, Measure measure,
                   TreeShape shape) {
  TreeBuilder builder(*this, profile.stacks, names, shape);
  for (const StackRow& row : profile.rows) {
    if (row[measure] == 0) continue;
    const uint32_t node = builder.node_of(row.key);
    nodes[node].self += row[measure];
    total += row[measure];
  }
}

std::vector<const CallTree::Node*> CallTree::path_to(uint32_t node) const {
  std::vector<const Node*> path;
  for (; node != 0; node = nodes[node].parent) path.push_back(&nodes[node]);
  return path;
}

std::vector<FunctionShare> rank_functions(const CallTree& tree, const CodeNames& names) {
  std::vector<FunctionShare> shares(names.function_count());
  std::vector<uint32_t> last_leaf(shares.size());
  for (uint32_t leaf = 1; leaf < tree.nodes.size(); ++leaf) {
    const uint64_t amount = tree.nodes[leaf].self;
    if (amount == 0) continue;
    shares[index_of(tree.nodes[leaf].function)].self += amount;
    for (uint32_t node = leaf; node != 0; node = tree.nodes[node].parent) {
      const FunctionId function = tree.nodes[node].function;
      if (std::exchange(last_leaf[index_of(function)], leaf) == leaf) continue;
      shares[index_of(function)].function = function;
      shares[index_of(function)].total += amount;
    }
  }
  std::erase_if(shares, [](const FunctionShare& share) { return share.total == 0; });
  std::ranges::stable_sort(shares, std::greater(), [](const FunctionShare& share) {
    return std::pair(share.self, share.total);
  });
  return shares;
}

}  // namespace forerun
