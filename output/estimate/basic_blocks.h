#pragma once

#include <optional>
#include <vector>

#include "unwind/binary_code.h"
#include "unwind/sampled_counts.h"
#include "unwind/x86/instruction.h"

namespace forerun {

enum class BlockId : uint32_t {};

struct BasicBlock {
  ElfAddress begin;
  Instruction last;
  uint32_t instructions = 0;
  BlockId function_entry;
  bool is_loop_header = false;  // The target of a backward jump within its function.
};

// The machine basic blocks of the functions that `counts` mentions, in address order. Calls end
// blocks too, and the sampled targets of indirect jumps begin them.
class BasicBlocks {
 public:
  BasicBlocks(const BinaryCode& code, const SampledCounts& counts);

  const BasicBlock& operator[](BlockId block) const { return blocks_[index_of(block)]; }
  size_t size() const { return blocks_.size(); }

  std::optional<BlockId> containing(ElfAddress address) const;
  // The block that execution falls into from this one, if it was decoded.
  std::optional<BlockId> after(BlockId block) const;
  bool follows_call(BlockId block) const;

 private:
  // 64 bytes of code, with a bit for each byte that begins something.
  struct Stretch {
    uint64_t instructions = 0;
    uint64_t blocks = 0;
    uint32_t blocks_before = 0;
  };

  void begin_block_at(ElfAddress address);
  void mark_loop_headers();

  std::vector<BasicBlock> blocks_;
  HashMap<uint64_t, Stretch> stretches_;
};

}  // namespace forerun
