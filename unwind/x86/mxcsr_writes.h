#pragma once

#include <vector>

#include "unwind/binary_code.h"

namespace forerun {

// The addresses of the ldmxcsr instructions whose opcodes lie in `span`, which must be within one
// segment, except those that only change flush-to-zero and denormals-are-zero.
std::vector<ElfAddress> find_rounding_mode_writes(const BinaryCode& code, AddressSpan span);

}  // namespace forerun
