#include "output/profile/file_order.h"

#include <algorithm>
#include <tuple>

namespace forerun {
namespace {

std::vector<const ProfileNode*> sorted_children(const ProfileNode& node) {
  std::vector<const ProfileNode*> children;
  for (const auto& [key, child] : node.children()) children.push_back(&child);
  std::ranges::sort(children, {}, [](const ProfileNode* child) {
    return std::pair(child->call_site(), std::string_view(child->function()->text));
  });
  return children;
}

void append_contexts(const ProfileNode& node, std::vector<const ProfileNode*>& contexts) {
  if (node.samples() != nullptr) contexts.push_back(&node);
  for (const ProfileNode* child : sorted_children(node)) append_contexts(*child, contexts);
}

}  // namespace

std::vector<const ProfileNode*> profiles_by_context(const Profile& profile) {
  if (!profile.has_contexts) return sorted_children(*profile.root);
  std::vector<const ProfileNode*> contexts;
  append_contexts(*profile.root, contexts);
  return contexts;
}

std::vector<const ProfileNode*> profiles_by_total(const Profile& profile) {
  std::vector<const ProfileNode*> nodes = profiles_by_context(profile);
  std::ranges::stable_sort(nodes, std::greater(),
                           [](const ProfileNode* node) { return node->samples()->total; });
  return nodes;
}

std::vector<const ProfileNode*> inlinees_of(const ProfileNode& node, const Profile& profile) {
  return profile.has_contexts ? std::vector<const ProfileNode*>() : sorted_children(node);
}

std::vector<CallCount> ranked_calls(const FunctionSamples& samples, Location location) {
  const std::span<const CallCount> here = samples.calls_at(location);
  std::vector<CallCount> calls(here.begin(), here.end());
  std::ranges::sort(calls, [](const CallCount& a, const CallCount& b) {
    return std::tie(b.count, a.callee->text) < std::tie(a.count, b.callee->text);
  });
  return calls;
}

}  // namespace forerun
