#pragma once

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <vector>

#include "base/handle.h"
#include "symbolize/binary.h"

namespace forerun {

// Answers in constant time what recorded addresses need checking for: is this an instruction, does
// it follow a call, can execution fall from here to there. A function is decoded when first asked
// about. As in llvm-profgen, code is what follows a symbol, and the PLT is not code. Thread-safe.
class CodeMap {
 public:
  explicit CodeMap(const Binary& binary);

  bool is_instruction(ElfAddress address) const { return at(address).starts_instruction; }
  bool is_return(ElfAddress address) const { return at(address).is_return; }
  bool follows_call(ElfAddress address) const { return at(address - 1).ends_call; }
  // Set if a call starts at `address`.
  std::optional<ElfAddress> return_address_of(ElfAddress address) const {
    const Cell cell = at(address);
    return cell.is_call ? std::optional(address + cell.reach) : std::nullopt;
  }
  std::optional<ElfAddress> call_before(ElfAddress return_address) const;

  // Whether the frame pointer may still, or again, be the caller's, so that a stack misses a frame.
  bool is_in_prologue_or_epilogue(ElfAddress address) const { return at(address).lacks_frame; }

  // Whether execution can get from `first` to `last` without a taken branch.
  bool falls_through(ElfAddress first, ElfAddress last) const;

 private:
  // What is known of one byte of code.
  struct alignas(2) Cell {
    bool is_decoded : 1;
    bool starts_instruction : 1;
    bool always_branches : 1;
    bool is_call : 1;
    bool is_return : 1;
    bool ends_call : 1;
    bool lacks_frame : 1;
    bool unused : 1;
    // The bytes up to the next instruction that always branches, or fewer; for one that does, its
    // length.
    uint8_t reach;
  };

  struct Section {
    AddressSpan span;
    Handle<Cell, std::free> cells;  // Zero pages, which cost no memory until they are written.
  };

  [[gnu::always_inline]] Cell at(ElfAddress address) const {
    for (const Section& section : sections_) {
      if (!section.span.contains(address)) continue;
      const std::atomic_ref cell(section.cells.get()[address - section.span.begin]);
      if (!cell.load(std::memory_order_relaxed).is_decoded) decode_around(section, address);
      return cell.load(std::memory_order_relaxed);
    }
    return {.reach = 1};
  }

  void decode_around(const Section& section, ElfAddress address) const;
  std::vector<Cell> decode(AddressSpan span, bool is_function) const;

  const Binary& binary_;
  std::vector<Section> sections_;
};

}  // namespace forerun
