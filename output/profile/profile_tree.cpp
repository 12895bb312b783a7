#include "output/profile/profile_tree.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace forerun {
namespace {

// `holder` is the function whose machine code contains `node`.
void detach_calls(ProfileNode& node, Name holder, const auto& should_detach,
                  std::vector<ProfileNode::Subtree>& detached) {
  for (auto next = node.children().begin(); next != node.children().end();) {
    ProfileNode& child = next++->second;
    const bool was_inlined = !node.is_root() && child.samples() != nullptr &&
                             (child.samples()->attributes & kWasInlined) != 0;
    detach_calls(child, was_inlined ? holder : child.function(), should_detach, detached);
    if (!node.is_root() && !was_inlined && should_detach(holder, child.function()))
      detached.push_back(child.detach());
  }
}

}  // namespace

std::vector<Frame> ProfileNode::context() const {
  std::vector<Frame> frames;
  Location location;
  for (const ProfileNode* node = this; !node->is_root(); node = node->parent_) {
    frames.push_back({node->function_, std::exchange(location, node->call_site_)});
  }
  std::ranges::reverse(frames);
  return frames;
}

FunctionSamples& ProfileNode::ensure_samples() {
  if (!samples_) samples_ = std::make_unique<FunctionSamples>();
  return *samples_;
}

ProfileNode* ProfileNode::find_child(Location site, Name function) {
  const auto found = children_.find(call_key(function, site));
  return found != children_.end() ? &found->second : nullptr;
}

ProfileNode& ProfileNode::child(Location site, Name function) {
  return children_.try_emplace(call_key(function, site), this, site, function).first->second;
}

ProfileNode& ProfileNode::descend(std::span<const Frame> context) {
  return TreeCursor(*this).descend(context);
}

ProfileNode::Subtree ProfileNode::detach() {
  return parent_->children_.extract(call_key(function_, call_site_));
}

ProfileNode& ProfileNode::adopt(Location site, Subtree subtree, const SamplesObserver& observer) {
  ProfileNode& from = subtree.mapped();
  ProfileNode* const into = find_child(site, from.function_);
  if (into == nullptr) {
    from.parent_ = this;
    from.call_site_ = site;
    subtree.key() = call_key(from.function_, site);
    return children_.insert(std::move(subtree)).position->second;
  }
  if (from.samples_) {
    if (observer) observer(from, into->samples_ ? nullptr : into);
    if (into->samples_) {
      into->samples_->add(*from.samples_);
    } else {
      into->samples_ = std::move(from.samples_);
    }
  }
  while (!from.children_.empty()) {
    ProfileNode& next = from.children_.begin()->second;
    const Location next_site = next.call_site_;
    into->adopt(next_site, next.detach(), observer);
  }
  return *into;
}

void restart_contexts(Profile& profile, const HashSet<Name>& callees,
                      const HashSet<Name>& callers) {
  if (!profile.has_contexts) return;
  const auto should_detach = [&](Name caller, Name callee) {
    return callers.contains(caller) || callees.contains(callee);
  };
  std::vector<ProfileNode::Subtree> detached;
  detach_calls(*profile.root, nullptr, should_detach, detached);
  for (ProfileNode::Subtree& subtree : detached) profile.root->adopt({}, std::move(subtree));
}

std::vector<const ProfileNode*> top_level_profiles(const Profile& profile) {
  std::vector<const ProfileNode*> nodes;
  if (profile.has_contexts) {
    for_each_sampled(*profile.root, [&](const ProfileNode& node) { nodes.push_back(&node); });
  } else {
    for (const auto& [key, base] : profile.root->children()) nodes.push_back(&base);
  }
  return nodes;
}

ProfileNode& TreeCursor::descend(std::span<const Frame> context) {
  if (context.size() > kDeepestContext) {
    fail(
        "a calling context of {} has {} frames, and the limit is {}; see "
        "--csprof-max-context-depth",
        excerpt(context.back().function->text), context.size(), kDeepestContext);
  }
  Location site;
  for (size_t depth = 1; const Frame& frame : context) {
    if (depth == path_.size() || path_[depth]->function() != frame.function ||
        path_[depth]->call_site() != site) {
      path_.resize(depth);
      path_.push_back(&path_.back()->child(site, frame.function));
    }
    site = frame.location;
    ++depth;
  }
  return *path_[context.size()];
}

}  // namespace forerun
