// What BPF's tables hold of a file, as plain values, so that one process can parse the file and
// another can write the tables.
#pragma once

#include <vector>

#include "bpf/x86/uop.h"
#include "unwind/binary_code.h"

namespace forerun {

inline constexpr uint32_t kUnwindBlockBytes = 4096;

// A rule holds from `offset` in its block up to the next row's.
struct BlockRow {
  uint32_t offset;
  unwind_rule rule;
};

// A jump that is no branch of the program.
uop exit_to(uint32_t offset);

// The function around `at`, not linked yet, and an exit to whatever follows it.
// Empty if `at` is not in the code.
std::vector<uop> lift_function(const BinaryCode& code, FileOffset at);

// The rows of the block around `at`, in order. Before the first there is no rule.
std::vector<BlockRow> unwind_block(const BinaryCode& code, FileOffset at);
// The same for `block_count` consecutive blocks, which share the work of inferring rules.
std::vector<std::vector<BlockRow>> build_unwind_blocks(const BinaryCode& code, FileOffset at,
                                                       size_t block_count);

}  // namespace forerun
