#include "symbolize/code_map.h"

#include <algorithm>
#include <functional>
#include <new>

#include "unwind/x86/instruction.h"

namespace forerun {

CodeMap::CodeMap(const Binary& binary) : binary_(binary) {
  for (const ElfSection& section : binary.elf().sections()) {
    if (!section.is_code() || section.name == ".plt" || section.bytes.empty()) continue;
    AddressSpan span = section.span();
    if (binary.features().has_symbols) {
      const std::span<const Symbol> symbols = binary.symbols().starting_in(span);
      if (symbols.empty()) continue;
      span.begin = symbols.front().span.begin;
    }
    auto* cells = static_cast<Cell*>(std::calloc(span.size(), sizeof(Cell)));
    if (cells == nullptr) throw std::bad_alloc();
    sections_.push_back({span, Handle<Cell, std::free>(cells)});
  }
  std::ranges::sort(sections_, std::greater(), [](const auto& each) { return each.span.size(); });
}

std::optional<ElfAddress> CodeMap::call_before(ElfAddress return_address) const {
  if (!follows_call(return_address)) return std::nullopt;
  ElfAddress start = return_address - 1;
  while (!is_instruction(start)) start = start - 1;
  return start;
}

bool CodeMap::falls_through(ElfAddress first, ElfAddress last) const {
  if (first > last) return false;
  while (first < last) {
    const Cell cell = at(first);
    if (cell.always_branches || !cell.is_decoded) return false;
    first = first + cell.reach;
  }
  return true;
}

// Two threads may decode the same function at once. They store the same values.
void CodeMap::decode_around(const Section& section, ElfAddress address) const {
  const auto before = binary_.symbols().starting_in({section.span.begin, address + 1});
  const auto after = binary_.symbols().starting_in({address + 1, section.span.end});
  const AddressSpan span{before.empty() ? section.span.begin : before.back().span.begin,
                         after.empty() ? section.span.end : after.front().span.begin};
  const bool is_function = std::ranges::any_of(
      binary_.symbols().starting_in({span.begin, span.begin + 1}), &Symbol::is_function);
  Cell* shared = section.cells.get() + (span.begin - section.span.begin);
  for (const Cell cell : decode(span, is_function)) {
    std::atomic_ref(*shared++).store(cell, std::memory_order_relaxed);
  }
}

std::vector<CodeMap::Cell> CodeMap::decode(AddressSpan span, bool is_function) const {
  std::vector<Cell> cells(span.size(), Cell{.is_decoded = true});
  const Bytes code = binary_.elf().code().bytes_from(span.begin);
  size_t previous = 0;
  for (size_t offset = 0; offset < std::min(cells.size(), code.size());) {
    const auto instruction = decode_instruction(code.subspan(offset), span.begin + offset);
    if (!instruction || offset + instruction->length > cells.size()) {
      ++offset;
      continue;
    }
    Cell& cell = cells[offset];
    cell.starts_instruction = true;
    cell.is_call = instruction->flow == ControlFlow::kCall;
    cell.is_return = instruction->flow == ControlFlow::kReturn;
    cell.always_branches =
        cell.is_call || cell.is_return || instruction->flow == ControlFlow::kJump;
    cell.reach = instruction->length;
    cell.lacks_frame = cell.is_return || (is_function && previous == 0);  // The first two.
    if (cell.is_return) cells[previous].lacks_frame = true;
    previous = offset;
    offset += instruction->length;
    cells[offset - 1].ends_call = cell.is_call;
  }
  for (size_t offset = cells.size(), stop = offset; offset-- > 0;) {
    if (cells[offset].always_branches) {
      stop = offset;
    } else {
      cells[offset].reach = std::min<size_t>(stop - offset, UINT8_MAX);
    }
  }
  return cells;
}

}  // namespace forerun
