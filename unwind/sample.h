#pragma once

#include <cstdint>
#include <span>

#include "base/address.h"
#include "base/ids.h"

namespace forerun {

// An instruction's place, independent of where any process loaded it.
struct CodeAddress {
  BinaryId binary = kNoBinary;
  ElfAddress address;

  constexpr auto operator<=>(const CodeAddress&) const = default;
};

// A long jump leaves frames without returning from them, as longjmp and exceptions do.
enum class BranchKind : uint8_t { kJump, kCall, kReturn, kLongJump };

// A taken branch.
struct Branch {
  CodeAddress from;
  CodeAddress to;
  BranchKind kind = BranchKind::kJump;
  // For a call, the instruction after it, in from's binary.
  ElfAddress return_address;
  // For a long jump, the function around `to`.
  AddressSpan landing_function;
};

// The moment at which a sample's stack was taken.
enum class StackTime : uint8_t {
  kAfterBranches,   // Hardware records show the past.
  kBeforeBranches,  // Run-ahead shows the future.
};

// One stack and the branches next to it in time. Every source of branches yields this type.
struct Sample {
  // The sampled instruction, then return addresses from the innermost frame outward.
  std::span<const CodeAddress> stack;
  // Oldest first.
  std::span<const Branch> branches;
  StackTime stack_time = StackTime::kAfterBranches;
  uint64_t weight = 1;
};

}  // namespace forerun
