// Whole call stacks, across binaries and into the kernel, named so that any host can resolve them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/address.h"
#include "base/bytes.h"
#include "base/hash_map.h"
#include "base/ids.h"

namespace forerun {

enum class TextId : uint32_t {};
enum class StackFrameId : uint32_t {};
enum class StackId : uint32_t {};
inline constexpr TextId kEmptyText{0};
inline constexpr StackId kEmptyStack{0};

// Snapshots store these numbers.
enum class FrameKind : uint8_t {
  kBinary,
  kKernel,
  kUnknown,         // Code without a file, or in one that could not be read.
  kMissingCallers,  // Stands outermost in a stack whose walk stopped early.
};

struct StackFrame {
  FrameKind kind = FrameKind::kUnknown;
  // A binary's build id, or a kernel function as "name" or "name [module]". Kernel addresses are
  // never kept: they change at each boot, and would give the kernel's layout away.
  TextId name = kEmptyText;
  // In a binary, a byte of the instruction: for a caller, its return address minus one.
  ElfAddress address;

  bool operator==(const StackFrame&) const = default;
  friend size_t hash_value(const StackFrame& frame) {
    return hash_words(frame.kind, frame.name, frame.address.value);
  }
};

// Interns stacks as parent links. A caller's id is always smaller than its callees'.
class StackTable {
 public:
  // What another table's ids became in this one, indexed by the other's.
  struct Renumbering {
    std::vector<TextId> texts;
    std::vector<StackId> stacks;
  };

  StackTable() { intern(""); }

  TextId intern(std::string_view text);
  // The name for a binary's frames. The first path given for it is kept.
  TextId intern_binary(std::string_view build_id, std::string_view path);
  // The stack that has `frame` as its innermost, called from `caller`.
  StackId enter(StackId caller, const StackFrame& frame) { return enter(caller, intern(frame)); }
  Renumbering add(const StackTable& other);

  const std::string& text(TextId id) const { return texts_[index_of(id)]; }
  const std::string& path_of(TextId build_id) const;
  StackId caller(StackId stack) const { return nodes_[index_of(stack)].caller; }
  StackFrameId innermost(StackId stack) const { return nodes_[index_of(stack)].frame; }
  const StackFrame& frame(StackFrameId id) const { return frames_[index_of(id)]; }

  size_t text_count() const { return texts_.size(); }
  size_t frame_count() const { return frames_.size(); }
  size_t stack_count() const { return nodes_.size(); }  // The empty stack included.
  size_t memory_bytes() const;

  void encode(ByteWriter& out) const;
  static StackTable decode(ByteReader& in);
  // These read an id and check that it is one of this table's.
  TextId read_text_id(ByteReader& in) const;
  StackId read_stack_id(ByteReader& in) const;

 private:
  struct Node {
    StackId caller;
    StackFrameId frame;

    bool operator==(const Node&) const = default;
    friend size_t hash_value(const Node& node) { return hash_words(node.caller, node.frame); }
  };
  struct TextHash : std::hash<std::string_view> {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
  };

  StackFrameId intern(const StackFrame& frame);
  StackId enter(StackId caller, StackFrameId frame);

  std::vector<std::string> texts_;
  boost::unordered_flat_map<std::string, TextId, TextHash, std::equal_to<>> text_ids_;
  HashMap<TextId, TextId> paths_;  // By build id.
  std::vector<StackFrame> frames_;
  HashMap<StackFrame, StackFrameId> frame_ids_;
  std::vector<Node> nodes_{Node{}};
  HashMap<Node, StackId> stack_ids_;
};

}  // namespace forerun
