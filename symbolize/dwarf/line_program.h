#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "base/address.h"
#include "base/bytes.h"

namespace forerun::dwarf {

// Holds from `address` up to the next row's.
struct LineRow {
  ElfAddress address;
  uint32_t line = 0;
  uint32_t discriminator = 0;
  uint32_t file = 1;
  uint32_t column = 0;
};

// Runs the line program at `offset` in .debug_line. `visit` gets each sequence of contiguous code;
// its last row only marks the end.
void for_each_line_sequence(Bytes section, uint64_t offset,
                            const std::function<void(std::span<const LineRow>)>& visit);

}  // namespace forerun::dwarf
