// Where in x86 code a uprobe is cheap, and where a probe finds its operands.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string_view>

#include "base/hash_map.h"
#include "bpf/heap/records.h"
#include "unwind/binary_code.h"

namespace forerun {

struct EntrySite {
  ElfAddress address;
  bool is_emulated = false;
  std::array<probe_operand, 3> operands{};
};

// A place that each call passes with the stack as at the entry and with `arguments` (negative for
// none) still in registers. If possible it is an instruction that the kernel emulates, which costs
// a fraction of stepping over one.
EntrySite find_entry_site(const CodeImage& code, ElfAddress function, std::array<int, 3> arguments);

// What the slots of a file's global offset table lead to.
struct LinkedSlots {
  HashMap<ElfAddress, ElfAddress> own_functions;
  HashSet<ElfAddress> memset;
};

// Each with the operand that holds the result, unless that is in rax.
using Exits = std::map<ElfAddress, probe_operand>;

// The ret instructions of `function` and of its tail calls. A jump to the C library's memset, which
// returns its first argument, is an exit too.
Exits find_exits(const BinaryCode& code, ElfAddress function, const LinkedSlots& linked);

// One argument of a USDT note, such as "8@%rdi" or "8@-16(%rbp)".
std::optional<probe_operand> parse_usdt_operand(std::string_view text);

// Two functions that do nothing, to time probes on: one starts with an emulated instruction.
extern "C" void forerun_emulated_site();
extern "C" void forerun_stepped_site();

}  // namespace forerun
