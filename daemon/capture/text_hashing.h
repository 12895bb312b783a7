#pragma once

#include "bpf/text_hashes.h"
#include "symbolize/elf_file.h"

namespace forerun {

// `block_offset` is a multiple of TEXT_BLOCK_BYTES.
text_hashes hash_text_block(const ElfFile& elf, uint32_t block_offset);

}  // namespace forerun
