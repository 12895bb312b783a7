#pragma once

#include <boost/container/map.hpp>

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "output/profile/function_samples.h"

namespace forerun {

// Identifies a call among a function's calls. Several of LLVM's choices between equals fall to
// whichever call has the lower key, so the formula is LLVM's.
enum class CallKey : uint64_t {};
inline CallKey call_key(Name function, Location site) {
  return CallKey{static_cast<uint64_t>(function->guid) +
                 33 * (uint64_t{site.discriminator} << 32 | site.offset)};
}

// A function, reached through its ancestors' calls. The root names no function. Depending on the
// stage, a node's children are the contexts that it calls or the functions inlined in it.
class ProfileNode {
 public:
  using Children = boost::container::map<CallKey, ProfileNode>;
  using Subtree = Children::node_type;
  // Told of each node whose samples adopt() takes: the node that now holds them, or null if they
  // were added to other samples.
  using SamplesObserver = std::function<void(const ProfileNode& from, ProfileNode* holder)>;

  ProfileNode() = default;
  ProfileNode(ProfileNode* parent, Location call_site, Name function)
      : parent_(parent), call_site_(call_site), function_(function) {}
  ProfileNode(const ProfileNode&) = delete;
  ProfileNode& operator=(const ProfileNode&) = delete;

  Name function() const { return function_; }
  Location call_site() const { return call_site_; }
  ProfileNode* parent() const { return parent_; }
  bool is_root() const { return parent_ == nullptr; }
  bool is_base() const { return !is_root() && parent_->is_root(); }
  // From the base function to this one, whose location is zero.
  std::vector<Frame> context() const;

  FunctionSamples* samples() const { return samples_.get(); }
  FunctionSamples& ensure_samples();
  std::unique_ptr<FunctionSamples> take_samples() { return std::move(samples_); }

  Children& children() { return children_; }
  const Children& children() const { return children_; }
  ProfileNode* find_child(Location site, Name function);
  ProfileNode& child(Location site, Name function);
  // The node at the end of `context`, whose last location is ignored.
  ProfileNode& descend(std::span<const Frame> context);

  Subtree detach();
  // Makes `subtree` the call at `site`, or adds it to the call that is already there.
  ProfileNode& adopt(Location site, Subtree subtree, const SamplesObserver& observer = nullptr);

 private:
  ProfileNode* parent_ = nullptr;
  Location call_site_;
  Name function_ = nullptr;
  std::unique_ptr<FunctionSamples> samples_;
  Children children_;
};

// Calls `visit` with each node below `node` that has samples, parents first.
template <typename Node>
void for_each_sampled(Node& node, const auto& visit) {
  for (auto& [key, child] : node.children()) {
    if (child.samples() != nullptr) visit(child);
    for_each_sampled(child, visit);
  }
}

struct Profile {
  std::unique_ptr<ProfileNode> root = std::make_unique<ProfileNode>();
  // Whether each node is a profile of its own, rather than part of its base function's.
  bool has_contexts = false;
  bool uses_probes = false;
  bool is_flow_sensitive = false;
  bool is_preinlined = false;
};

// Moves to their functions' base profiles the contexts of the calls that were not inlined and that
// enter one of `callees` or leave one of `callers`.
void restart_contexts(Profile& profile, const HashSet<Name>& callees, const HashSet<Name>& callers);

// The nodes that a file lists at its top level.
std::vector<const ProfileNode*> top_level_profiles(const Profile& profile);

// ProfileNode::descend() for a run of contexts that share long prefixes.
class TreeCursor {
 public:
  explicit TreeCursor(ProfileNode& root) : path_{&root} {}
  ProfileNode& descend(std::span<const Frame> context);

 private:
  std::vector<ProfileNode*> path_;
};

}  // namespace forerun
