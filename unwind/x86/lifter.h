#pragma once

#include <string>
#include <vector>

#include "bpf/x86/uop.h"
#include "unwind/code_image.h"

namespace forerun {

enum class Fidelity : uint8_t {
  kExact,           // The micro-ops compute what the instruction does.
  kOutputsUnknown,  // They only mark what it writes.
  kStops,           // The trace ends here.
};

struct LiftedInstruction {
  uint8_t length;
  Fidelity fidelity;
};

// Appends at least one micro-op for the instruction at `address`. They are not linked yet: a
// UOP_JUMP holds its target's file offset, and a UOP_GOTO counts from the instruction's first.
LiftedInstruction lift_instruction(const CodeSegment& segment, ElfAddress address,
                                   std::vector<uop>& out);

// The instruction at the start of `code` in Intel syntax, for people.
std::string disassemble(Bytes code, ElfAddress address);

}  // namespace forerun
