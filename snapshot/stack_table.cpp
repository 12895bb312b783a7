#include "snapshot/stack_table.h"

#include <fmt/core.h>

#include "base/limits.h"

namespace forerun {
namespace {

template <typename Id>
Id read_id(ByteReader& in, size_t count) {
  const uint64_t index = in.uleb();
  if (index >= count) in.fail_at("names a missing part of a stack");
  return static_cast<Id>(index);
}

// Interning what a file lists must number it as the file does.
template <typename Id>
void require_new(ByteReader& in, Id id, uint64_t index) {
  if (index_of(id) != index) in.fail_at("repeats a part of a stack");
}

template <typename Vector, typename Map>
size_t bytes_of(const Vector& values, const Map& ids) {
  return values.capacity() * sizeof values[0] +
         ids.bucket_count() * (sizeof(typename Map::value_type) + 1);
}

}  // namespace

TextId StackTable::intern(std::string_view text) {
  if (const auto known = text_ids_.find(text); known != text_ids_.end()) return known->second;
  const auto id = next_id<TextId>(texts_);
  text_ids_.emplace(texts_.emplace_back(text), id);
  return id;
}

TextId StackTable::intern_binary(std::string_view build_id, std::string_view path) {
  const TextId name = intern(build_id);
  if (!paths_.contains(name)) paths_.emplace(name, intern(path));
  return name;
}

const std::string& StackTable::path_of(TextId build_id) const {
  const auto path = paths_.find(build_id);
  return text(path != paths_.end() ? path->second : kEmptyText);
}

StackFrameId StackTable::intern(const StackFrame& frame) {
  const auto [entry, is_new] = frame_ids_.try_emplace(frame, next_id<StackFrameId>(frames_));
  if (is_new) frames_.push_back(frame);
  return entry->second;
}

StackId StackTable::enter(StackId caller, StackFrameId frame) {
  const auto [entry, is_new] =
      stack_ids_.try_emplace(Node{caller, frame}, next_id<StackId>(nodes_));
  if (is_new) nodes_.push_back(entry->first);
  return entry->second;
}

StackTable::Renumbering StackTable::add(const StackTable& other) {
  Renumbering here{.stacks = {kEmptyStack}};
  for (const std::string& text : other.texts_) here.texts.push_back(intern(text));
  for (const auto& [build_id, path] : other.paths_)
    paths_.try_emplace(here.texts[index_of(build_id)], here.texts[index_of(path)]);
  std::vector<StackFrameId> frames;
  frames.reserve(other.frames_.size());
  for (const StackFrame& frame : other.frames_)
    frames.push_back(intern({frame.kind, here.texts[index_of(frame.name)], frame.address}));
  for (const Node& node : std::span(other.nodes_).subspan(1))
    here.stacks.push_back(enter(here.stacks[index_of(node.caller)], frames[index_of(node.frame)]));
  return here;
}

size_t StackTable::memory_bytes() const {
  constexpr size_t kTypicalTextBytes = 32;
  return bytes_of(nodes_, stack_ids_) + bytes_of(frames_, frame_ids_) +
         bytes_of(texts_, text_ids_) + 2 * kTypicalTextBytes * texts_.size();
}

void StackTable::encode(ByteWriter& out) const {
  out.uleb(texts_.size());
  for (const std::string& text : std::span(texts_).subspan(1)) out.sized_string(text);
  for (uint32_t index = 0; index < texts_.size(); ++index) {
    const auto path = paths_.find(TextId{index});
    out.uleb(path != paths_.end() ? index_of(path->second) : 0);
  }
  out.uleb(frames_.size());
  for (const StackFrame& frame : frames_) {
    out.uleb(index_of(frame.kind));
    out.uleb(index_of(frame.name));
    out.uleb(frame.address.value);
  }
  out.uleb(nodes_.size());
  for (size_t index = 1; index < nodes_.size(); ++index) {
    out.uleb(index - 1 - index_of(nodes_[index].caller));
    out.uleb(index_of(nodes_[index].frame));
  }
}

StackTable StackTable::decode(ByteReader& in) {
  StackTable table;
  for (uint64_t index = 1, count = in.uleb(); index < count; ++index)
    require_new(in, table.intern(in.sized_string()), index);
  for (uint32_t index = 0; index < table.texts_.size(); ++index) {
    if (const TextId path = table.read_text_id(in); path != kEmptyText)
      table.paths_.emplace(TextId{index}, path);
  }
  for (uint64_t index = 0, count = in.uleb(); index < count; ++index) {
    const StackFrame frame{read_id<FrameKind>(in, index_of(FrameKind::kMissingCallers) + 1),
                           table.read_text_id(in),
                           {in.uleb()}};
    require_new(in, table.intern(frame), index);
  }
  std::vector<uint16_t> depths{0};
  for (uint64_t index = 1, count = in.uleb(); index < count; ++index) {
    const auto caller = static_cast<StackId>(index - 1 - index_of(table.read_stack_id(in)));
    require_new(in, table.enter(caller, read_id<StackFrameId>(in, table.frames_.size())), index);
    if (depths.emplace_back(depths[index_of(caller)] + 1) > kDeepestContext)
      in.fail_at(fmt::format("has a stack of more than {} frames", kDeepestContext));
  }
  return table;
}

TextId StackTable::read_text_id(ByteReader& in) const { return read_id<TextId>(in, texts_.size()); }

StackId StackTable::read_stack_id(ByteReader& in) const {
  return read_id<StackId>(in, nodes_.size());
}

}  // namespace forerun
