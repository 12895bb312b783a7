#pragma once

#include <optional>
#include <ranges>
#include <vector>

#include "base/address.h"
#include "base/bytes.h"
#include "bpf/x86/unwind_rule.h"

namespace forerun {

// A rule holds from `address` up to the next row's.
struct UnwindRow {
  ElfAddress address;
  unwind_rule rule;
};

enum class FrameSection : uint8_t { kEhFrame, kDebugFrame };

// A binary's .eh_frame or .debug_frame, interpreted a function at a time. It borrows the bytes. A
// malformed entry costs only its own function's rules.
class CallFrameTable {
 public:
  struct Function {
    AddressSpan span;
    uint32_t entry_offset;
  };

  // What PT_GNU_EH_FRAME points at.
  struct Header {
    Bytes bytes;
    ElfAddress address;
  };

  CallFrameTable() = default;
  // With the header's search table, this takes no time or memory however large the binary is.
  // Without one, it indexes all the entries.
  CallFrameTable(Bytes eh_frame, ElfAddress address, const Header& header = {});
  static CallFrameTable index_debug_frame(Bytes debug_frame);

  // Where the header says that .eh_frame is.
  static ElfAddress locate(const Header& header);

  // The functions that end after `address`, in address order.
  auto functions_from(ElfAddress address) const {
    return std::views::iota(first_ending_after(address), size()) |
           std::views::transform([this](uint32_t index) { return function_at(index); });
  }
  // For `trampolines`, see run_cfi_program().
  void append_rows(const Function& function, std::span<const ElfAddress> trampolines,
                   std::vector<UnwindRow>& rows) const;

 private:
  void use_search_table(const Header& header);
  void index_entries();
  uint32_t size() const;
  ElfAddress begin_of(uint32_t index) const;
  Function read_function(uint32_t index) const;
  Function function_at(uint32_t index) const;
  uint32_t first_ending_after(ElfAddress address) const;

  FrameSection section_ = FrameSection::kEhFrame;
  Bytes bytes_;
  ElfAddress address_;
  Header search_table_;              // Its rows alone, and the address that they count from.
  std::vector<Function> functions_;  // Only without a search table.
};

}  // namespace forerun
