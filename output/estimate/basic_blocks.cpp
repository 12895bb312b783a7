#include "output/estimate/basic_blocks.h"

#include <algorithm>
#include <bit>

#include "unwind/x86/thunks.h"

namespace forerun {
namespace {

uint64_t stretch_of(ElfAddress address) { return address.value / 64; }
uint64_t bit_of(ElfAddress address) { return uint64_t{1} << address.value % 64; }

std::vector<ElfAddress> mentioned_addresses(const SampledCounts& counts) {
  HashSet<ElfAddress> addresses;
  for (const auto& [range, count] : counts.execution.ranges)
    addresses.insert({range.from, range.to});
  for (const auto& [start, count] : counts.starts) addresses.insert(start.address);
  const ContextTrie& contexts = counts.execution.contexts;
  for (uint32_t index = 1; index < contexts.size(); ++index)
    addresses.insert(contexts.return_address(ContextId{index}));
  std::vector<ElfAddress> sorted(addresses.begin(), addresses.end());
  std::ranges::sort(sorted);
  return sorted;
}

struct DecodedCode {
  std::vector<Instruction> instructions;
  HashSet<ElfAddress> entries;
};

// `known` are instruction starts, which put decoding back in step after data among the code.
DecodedCode decode_functions(const BinaryCode& code, const std::vector<ElfAddress>& known) {
  DecodedCode decoded;
  ElfAddress at;
  for (auto next = known.begin(); next != known.end();) {
    if (code.image().segment_at(*next) == nullptr) {
      ++next;
      continue;
    }
    const AddressSpan function = code.function_around(*next);
    at = std::max(at, function.begin);
    decoded.entries.insert(at);
    while (at < function.end) {
      while (next != known.end() && *next <= at) ++next;
      const auto instruction = decode_through_thunks(code.image(), at);
      if (instruction && (next == known.end() || instruction->next() <= *next)) {
        decoded.instructions.push_back(*instruction);
        at = instruction->next();
      } else {
        at = next != known.end() ? std::min(*next, function.end) : function.end;
      }
    }
    while (next != known.end() && *next < at) ++next;
  }
  return decoded;
}

}  // namespace

BasicBlocks::BasicBlocks(const BinaryCode& code, const SampledCounts& counts) {
  const DecodedCode decoded = decode_functions(code, mentioned_addresses(counts));
  for (const Instruction& instruction : decoded.instructions)
    stretches_[stretch_of(instruction.address)].instructions |= bit_of(instruction.address);
  for (const auto& [branch, count] : counts.execution.branches) begin_block_at(branch.to);
  for (const Instruction& instruction : decoded.instructions) {
    if (instruction.target) begin_block_at(*instruction.target);
  }

  for (const Instruction& instruction : decoded.instructions) {
    Stretch& stretch = stretches_.at(stretch_of(instruction.address));
    const uint64_t bit = bit_of(instruction.address);
    if ((stretch.instructions & (bit - 1)) == 0) stretch.blocks_before = blocks_.size();
    const bool is_entry = blocks_.empty() || decoded.entries.contains(instruction.address);
    if (is_entry || (stretch.blocks & bit) != 0 ||
        blocks_.back().last.flow != ControlFlow::kFallThrough ||
        blocks_.back().last.next() != instruction.address) {
      stretch.blocks |= bit;
      blocks_.push_back(
          {.begin = instruction.address,
           .function_entry = is_entry ? next_id<BlockId>(blocks_) : blocks_.back().function_entry});
    }
    blocks_.back().last = instruction;
    ++blocks_.back().instructions;
  }
  mark_loop_headers();
}

void BasicBlocks::mark_loop_headers() {
  for (const BasicBlock& block : blocks_) {
    const Instruction& last = block.last;
    if (last.flow == ControlFlow::kCall || !last.target || *last.target > last.address) continue;
    const std::optional<BlockId> target = containing(*last.target);
    if (target && *target >= block.function_entry) blocks_[index_of(*target)].is_loop_header = true;
  }
}

void BasicBlocks::begin_block_at(ElfAddress address) {
  if (const auto found = stretches_.find(stretch_of(address)); found != stretches_.end())
    found->second.blocks |= found->second.instructions & bit_of(address);
}

std::optional<BlockId> BasicBlocks::containing(ElfAddress address) const {
  const auto found = stretches_.find(stretch_of(address));
  const uint64_t bit = bit_of(address);
  if (found == stretches_.end() || (found->second.instructions & bit) == 0) return std::nullopt;
  const int begun = std::popcount(found->second.blocks & (bit | (bit - 1)));
  return static_cast<BlockId>(found->second.blocks_before + begun - 1);
}

std::optional<BlockId> BasicBlocks::after(BlockId block) const {
  const size_t next = index_of(block) + 1;
  const bool is_adjacent =
      next < blocks_.size() && blocks_[next].begin == (*this)[block].last.next();
  return is_adjacent ? std::optional(static_cast<BlockId>(next)) : std::nullopt;
}

bool BasicBlocks::follows_call(BlockId block) const {
  if ((*this)[block].function_entry == block) return false;
  const Instruction& before = blocks_[index_of(block) - 1].last;
  return before.flow == ControlFlow::kCall && before.next() == (*this)[block].begin;
}

}  // namespace forerun
