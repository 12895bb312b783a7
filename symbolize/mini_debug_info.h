#pragma once

#include <optional>

#include "symbolize/elf_file.h"

namespace forerun {

// MiniDebugInfo: the xz-compressed ELF file in .gnu_debugdata, whose symbol table names the
// functions that .dynsym lacks. Empty if `elf` has no such section. Throws if it is corrupt.
std::optional<ElfFile> open_mini_debug_info(const ElfFile& elf);

}  // namespace forerun
