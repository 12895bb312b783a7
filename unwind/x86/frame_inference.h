#pragma once

#include <vector>

#include "unwind/call_frame_table.h"
#include "unwind/code_image.h"

namespace forerun {

// Appends rows for code that has no call frame information, by following what its instructions do
// to rsp and rbp. It needs neither symbols nor frame pointers. `span` need not start or end with a
// function.
void infer_unwind_rows(const CodeImage& image, AddressSpan span, std::vector<UnwindRow>& rows);

}  // namespace forerun
