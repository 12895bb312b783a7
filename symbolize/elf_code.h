#pragma once

#include "symbolize/elf_file.h"
#include "unwind/binary_code.h"

namespace forerun {

// The result borrows from `elf`.
BinaryCode code_of(const ElfFile& elf);

}  // namespace forerun
