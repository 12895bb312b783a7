#pragma once

#include <cstdint>
#include <vector>

#include "unwind/call_frame_table.h"

namespace forerun {

struct CfiConventions {
  uint64_t code_alignment = 1;
  int64_t data_alignment = -8;
  bool is_signal_frame = false;
};

// Runs DWARF call frame instructions, the common ones first, and appends the function's rows.
// What an unwind_rule cannot express becomes FRAME_UNKNOWN. Throws on a malformed program.
// A change of the CFA offset at one of the sorted `trampolines` of thunks is ignored: GCC sets it
// to 16 there whatever the frame's size, and does not restore it for the rest of the function.
void run_cfi_program(const CfiConventions& conventions, Bytes common, Bytes own,
                     AddressSpan function, std::span<const ElfAddress> trampolines,
                     std::vector<UnwindRow>& rows);

}  // namespace forerun
