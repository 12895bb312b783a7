#pragma once

#include "bpf/portable.h"

// How to find a function's frame address (CFA). The return address lies just below it.
enum frame_kind {
  FRAME_UNKNOWN,
  FRAME_REGISTER,   // CFA = base + cfa_offset
  FRAME_REALIGNED,  // CFA = *(base + cfa_offset), and saved registers are relative to rbp.
  FRAME_PLT,        // CFA = rsp + 8, plus 8 from byte cfa_offset of each 16-byte stub.
  FRAME_SIGNAL,     // rsp points at a ucontext.
  FRAME_OUTERMOST,
  FRAME_RETURN_IN_REGISTER,  // CFA = rsp + cfa_offset, and base holds the return address (vfork).
  FRAME_CLONE,  // After clone's system call: outermost if rax is 0, otherwise FRAME_REGISTER.
};

// Compilers use rsp, rbp and rbx as a frame's base across calls, so only those are restored.
#define SAVED_NOWHERE 1  // The register still holds the caller's value.
#define SAVED_LOST 3
struct unwind_rule {
  s32 cfa_offset;
  s16 saved_bp;  // Offsets from the CFA.
  s16 saved_bx;
  u16 kind;
  u16 base;  // A uop_register.
};
