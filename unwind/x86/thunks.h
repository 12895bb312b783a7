// Retpolines and return thunks replace one indirect call, jump or return by this sequence:
//
//   entry:    call trampoline
//             (a loop that only speculation reaches)
//   trampoline: mov %reg, (%rsp)    or    lea 8(%rsp), %rsp
//             ret
//
// Profiles and stacks need the branch that the sequence replaces. Thunks are recognised by their
// code, since they may be inline, in a PLT or in a stripped file.
#pragma once

#include <optional>
#include <vector>

#include "bpf/x86/uop.h"
#include "unwind/code_image.h"
#include "unwind/x86/instruction.h"

namespace forerun {

struct Thunk {
  ElfAddress entry;
  ElfAddress trampoline;
  ElfAddress end;
  bool is_return = false;
  // GCC's inline indirect call: the instruction after the thunk calls `entry`.
  bool is_called_inline = false;
};

// The branch that a direct call or jump into a thunk is equivalent to.
struct ThunkBranch {
  ControlFlow flow;                     // kCall, kJump or kReturn.
  uop_register target_register = R_SP;  // Unused for kReturn.
};

std::optional<ThunkBranch> find_thunk_branch(const CodeSegment& segment,
                                             const Instruction& instruction);

// Like decode_instruction(), but a branch into a thunk decodes as its ThunkBranch, without a
// target, and a retpoline's `ret` as an indirect jump.
std::optional<Instruction> decode_through_thunks(const CodeImage& image, ElfAddress address);

// The thunks that overlap `span`, in address order.
std::vector<Thunk> find_thunks(const CodeSegment& segment, AddressSpan span);

}  // namespace forerun
