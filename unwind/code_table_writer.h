#pragma once

#include <cstdint>
#include <functional>
#include <tuple>
#include <vector>

#include "base/hash_map.h"
#include "bpf/code_tables.h"
#include "unwind/table_entries.h"

namespace forerun {

// Fills the tables that BPF reads (bpf/code_tables.h) while it is reading them. When they are full
// it empties them, and whatever is still in use is asked for again. Unwind rows stay as long as
// they have room themselves.
class CodeTableWriter {
 public:
  // `tables` must be zeroed.
  explicit CodeTableWriter(code_tables& tables) : tables_(tables) {}

  bool is_lifted(code_location at) const;
  // Takes what lift_function() made for `wanted`. Returns the places outside it that it calls or
  // jumps to, and that are not lifted.
  std::vector<code_location> install(code_location wanted, std::span<const uop> uops);
  // Makes traces end at `at` without asking for it again.
  void refuse_lifting(code_location at);

  void mark_rounding_mode_setter(uint32_t file) {
    tables_.can_set_rounding_mode[file % FILE_FLAG_SLOTS] = true;
  }

  // Frees what is kept for linking more code of these files. Their entries stay until a reset.
  void forget_files(const std::function<bool(uint32_t file)>& is_gone);

  bool has_unwind_block(code_location at) const;
  // FRAME_UNKNOWN unless its block is loaded.
  unwind_rule unwind_rule_at(code_location at) const;
  // Takes what unwind_block() made, unless the block around `at` is loaded.
  void install_unwind_block(code_location at, std::span<const BlockRow> block);

  // The share of the room for lifted code that is taken.
  double fullness() const;
  // Whether there is room for what nobody has asked for yet.
  bool has_spare_rows() const;
  uint64_t reset_count() const;

 private:
  enum class UopIndex : uint32_t {};

  UopIndex link(UopIndex jump, code_location target, std::vector<code_location>& missing);
  void publish_instructions(uint32_t file, UopIndex first, std::span<const uop> uops);
  void link_waiting_jumps(code_location at, UopIndex first);
  uint16_t intern(const unwind_rule& rule);
  void publish(const index_slot& entry);
  void reserve(size_t uops, size_t rows, size_t keys);

  // Jumps to code that is not lifted lead to a micro-op that stops there, until it is.
  struct Stub {
    UopIndex stop;
    uint32_t last_jump = 0;  // In its file's `jumps`, counting from 1.
  };
  struct WaitingJump {
    UopIndex jump;
    uint32_t previous;  // The one before it with the same stub.
  };
  struct Unlinked {
    HashMap<uint32_t, Stub> stubs;  // By offset.
    std::vector<WaitingJump> jumps;
  };

  code_tables& tables_;
  // Position 0 means "absent" in the index.
  uint32_t uop_count_ = 1;
  uint32_t row_count_ = 1;
  uint32_t key_count_ = 0;
  uint32_t unwind_block_count_ = 0;
  HashMap<uint32_t, Unlinked> unlinked_;  // By file.
  HashMap<std::tuple<s32, s16, s16, u16, u16>, uint16_t> rule_ids_;
};

}  // namespace forerun
