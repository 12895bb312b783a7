#pragma once

#include <cstdint>

#include "unwind/binary_code.h"
#include "unwind/x86/instruction.h"

namespace forerun {

// What decoding a sample needs to know of the code at one end of a branch.
struct CodeSite {
  uint32_t bytes_into_function = 0;
  uint32_t function_bytes = 0;
  // How far execution can get from here without a taken branch, if that was asked.
  uint16_t straight_bytes = 0;
  uint8_t length : 4 = 0;
  uint8_t is_indirect_jump : 1 = 0;
  // `flow` is then that of the branch that the thunk replaces. Hardware records the thunk's own
  // branches too; run-ahead does not.
  uint8_t enters_thunk : 1 = 0;
  ControlFlow flow = ControlFlow::kFallThrough;

  AddressSpan function_around(ElfAddress site) const {
    return {site - bytes_into_function, site - bytes_into_function + function_bytes};
  }
};

CodeSite inspect_site(const BinaryCode& code, FileOffset at, bool measures_straight_run);

}  // namespace forerun
