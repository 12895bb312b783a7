#include "unwind/table_entries.h"

#include <algorithm>

#include "bpf/code_tables.h"
#include "unwind/x86/lifter.h"

namespace forerun {
namespace {

static_assert(kUnwindBlockBytes == 1 << UNWIND_BLOCK_BITS);

// A larger function is lifted in pieces, as traces reach them, so that its cold parts take no room.
constexpr uint64_t kPieceBytes = 2048;

std::vector<uop> lift_span(const CodeSegment& segment, AddressSpan span) {
  std::vector<uop> uops;
  ElfAddress address = span.begin;
  while (address < span.end) address = address + lift_instruction(segment, address, uops).length;
  uops.push_back(exit_to(static_cast<u32>(segment.offset_of(address).value)));
  return uops;
}

}  // namespace

uop exit_to(uint32_t offset) {
  return {
      .code = UOP_GOTO, .aux = CONDITION_ALWAYS, .imm = static_cast<s32>(offset), .offset = offset};
}

std::vector<uop> lift_function(const BinaryCode& code, FileOffset at) {
  const std::optional<ElfAddress> address = code.image().address_of(at);
  if (!address) return {};
  const CodeSegment& segment = *code.image().segment_at(*address);
  AddressSpan span = code.function_around(*address);
  if (span.size() > kPieceBytes)
    span = {*address, std::min(span.end, *address + (kPieceBytes - address->value % kPieceBytes))};
  std::vector<uop> uops = lift_span(segment, span);
  // Decoding from the function's start misses `at` if there is data in between.
  if (std::ranges::none_of(
          uops, [&](const uop& op) { return op.starts_instruction && op.offset == at.value; })) {
    uops = lift_span(segment, {*address, span.end});
  }
  return uops;
}

std::vector<BlockRow> unwind_block(const BinaryCode& code, FileOffset at) {
  return std::move(build_unwind_blocks(code, at, 1).front());
}

std::vector<std::vector<BlockRow>> build_unwind_blocks(const BinaryCode& code, FileOffset at,
                                                       size_t block_count) {
  const FileOffset first_block = at - at.value % kUnwindBlockBytes;
  std::vector<std::vector<BlockRow>> blocks(block_count);
  const auto add_row = [&](FileOffset offset, const unwind_rule& rule) {
    const uint64_t index = (offset - first_block) / kUnwindBlockBytes;
    if (index >= block_count) return;
    std::vector<BlockRow>& rows = blocks[index];
    const BlockRow row{static_cast<uint32_t>(offset.value % kUnwindBlockBytes), rule};
    if (!rows.empty() && rows.back().offset == row.offset) rows.back() = row;
    if (rows.empty() || rows.back().offset < row.offset) rows.push_back(row);
  };
  for (const CodeSegment& segment : code.image().segments) {
    const FileOffset begin = std::max(first_block, segment.offset);
    const FileOffset end = std::min(first_block + block_count * kUnwindBlockBytes,
                                    segment.offset + segment.bytes.size());
    if (begin >= end) continue;
    const ElfAddress address = segment.address + (begin - segment.offset);
    if (code.image().segment_at(address) != &segment) continue;
    std::vector<UnwindRow> rows = code.unwind_rows({address, address + (end - begin)});
    rows.push_back({address + (end - begin), {}});
    for (const auto& [row, next] : std::views::pairwise(rows)) {
      // A rule is repeated at the start of each further block that it covers.
      for (FileOffset offset = segment.offset_of(row.address);
           offset < segment.offset_of(next.address);
           offset = offset + (kUnwindBlockBytes - offset.value % kUnwindBlockBytes)) {
        add_row(offset, row.rule);
      }
    }
    add_row(end, {});
  }
  return blocks;
}

}  // namespace forerun
