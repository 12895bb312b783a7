#pragma once

#include <cstdint>
#include <optional>

#include "base/address.h"
#include "base/bytes.h"

namespace forerun {

enum class ControlFlow : uint8_t {
  kFallThrough,
  kConditionalJump,
  kJump,
  kCall,
  kReturn,
  kTrap,  // ud2, int3, hlt: execution does not go on.
};

// What unwinding and profile building need to know of an instruction.
struct Instruction {
  ElfAddress address;
  uint8_t length = 0;
  ControlFlow flow = ControlFlow::kFallThrough;
  // Set for direct jumps and calls.
  std::optional<ElfAddress> target;

  ElfAddress next() const { return address + length; }
};

// Decodes the instruction at the start of `code`, which lies at `address`. Thread-safe.
std::optional<Instruction> decode_instruction(Bytes code, ElfAddress address);

}  // namespace forerun
