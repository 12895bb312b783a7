#pragma once

#include "symbolize/elf_file.h"
#include "unwind/binary_code.h"

namespace forerun {

// Whether the file has an instruction that sets the floating-point rounding mode, or imports a
// function that does. The C and C++ runtimes do not count: they change it only for a caller.
bool can_set_rounding_mode(const ElfFile& elf, const BinaryCode& code);

}  // namespace forerun
