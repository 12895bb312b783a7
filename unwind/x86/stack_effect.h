#pragma once

#include <cstdint>

#include "base/bytes.h"
#include "bpf/x86/uop.h"

namespace forerun {

// What an instruction other than a call or return does with rsp and the stack.
struct StackEffect {
  enum class Kind : uint8_t {
    kNone,
    kPush,              // Of `reg`, if it pushes a register.
    kPop,               // Into `reg`.
    kAllocate,          // rsp -= offset
    kStore,             // [rsp + offset] = reg
    kLoad,              // reg = [rsp + offset]
    kCopyStackPointer,  // reg = rsp + offset
    kSetStackPointer,   // rsp = reg + offset; without `reg`, any other write to rsp.
    kAlign,             // rsp &= constant
    kLeave,
  };
  static constexpr uint8_t kNoRegister = R_ZERO;

  Kind kind = Kind::kNone;
  uint8_t reg = kNoRegister;  // A uop_register.
  int32_t offset = 0;

  // By how much it lowers rsp, if by a constant.
  int64_t get_allocated_bytes() const {
    if (kind == Kind::kPush) return 8;
    if (kind == Kind::kPop) return -8;
    return kind == Kind::kAllocate ? offset : 0;
  }
};

// `instruction` holds the bytes of exactly one valid instruction.
StackEffect decode_stack_effect(Bytes instruction);

}  // namespace forerun
