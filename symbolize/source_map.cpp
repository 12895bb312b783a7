#include "symbolize/source_map.h"

#include <algorithm>

#include "base/parallel.h"
#include "unwind/x86/instruction.h"

namespace forerun {
namespace {

std::vector<SourceInstruction> locate_instructions(const CodeImage& code,
                                                   const FunctionPart& part) {
  std::vector<SourceInstruction> instructions;
  auto next_row = part.lines.begin();
  dwarf::LineRow row;
  ElfAddress address = part.span.begin;
  for (const ScopeRun& run : part.runs) {
    const InlineScope& scope = part.scopes[index_of(run.scope)];
    while (address < run.span.end && code.segment_at(address) != nullptr) {
      while (next_row != part.lines.end() && next_row->address <= address) row = *next_row++;
      const auto decoded = decode_instruction(code.bytes_from(address), address);
      if (decoded && !scope.function->text.empty()) {
        instructions.push_back({address, &part, scope.locate(row.line, row.discriminator),
                                run.scope, decoded->length});
      }
      address = decoded ? decoded->next() : address + 1;
    }
  }
  return instructions;
}

}  // namespace

SourceMap::SourceMap(const CodeImage& code, const FunctionTable& functions, unsigned threads) {
  std::vector<std::vector<SourceInstruction>> by_part(functions.parts().size());
  parallel_for(by_part.size(), threads, [&](size_t index) {
    by_part[index] = locate_instructions(code, functions.parts()[index]);
  });
  size_t count = 0;
  for (const auto& instructions : by_part) count += instructions.size();
  instructions_.reserve(count);
  for (auto& instructions : by_part) {
    const std::vector<SourceInstruction> taken = std::move(instructions);
    instructions_.append_range(taken);
  }
}

std::span<const SourceInstruction> SourceMap::starting_in(AddressSpan span) const {
  const auto first =
      std::ranges::lower_bound(instructions_, span.begin, {}, &SourceInstruction::address);
  return {first, std::find_if(first, instructions_.end(),
                              [&](const auto& each) { return each.address >= span.end; })};
}

const SourceInstruction* SourceMap::covering(ElfAddress address) const {
  const auto after =
      std::ranges::upper_bound(instructions_, address, {}, &SourceInstruction::address);
  if (after == instructions_.begin()) return nullptr;
  return address - after[-1].address < after[-1].length ? &after[-1] : nullptr;
}

}  // namespace forerun
