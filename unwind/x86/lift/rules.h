#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash_map.h"
#include "unwind/x86/lift/builder.h"

namespace forerun::lift {

using Rule = std::function<void(Builder&)>;

// How to lift each mnemonic. One without a rule makes its outputs unknown.
class Rules {
 public:
  Rules();

  // `names` holds mnemonics separated by spaces. Each also covers its AVX form, with a "v" in
  // front.
  void add(std::string_view names, const Rule& rule);
  const Rule& find(ZydisMnemonic mnemonic) const { return rules_[mnemonic]; }

 private:
  HashMap<std::string, ZydisMnemonic> mnemonics_;
  std::vector<Rule> rules_;
};

// The suffixes that integer vector mnemonics have for each element size.
struct SizeSuffix {
  std::string letter;
  int bits;
};
inline const SizeSuffix kSizeSuffixes[] = {{"b", 8}, {"w", 16}, {"d", 32}, {"q", 64}};

void add_arithmetic_rules(Rules& rules);
void add_bit_rules(Rules& rules);
void add_data_rules(Rules& rules);
void add_control_rules(Rules& rules);
void add_vector_move_rules(Rules& rules);
void add_shuffle_rules(Rules& rules);
void add_packed_rules(Rules& rules);
void add_mask_rules(Rules& rules);
void add_float_rules(Rules& rules);

// These share mnemonics with SSE instructions (movsd, cmpsd), so they are found by category.
void lift_string_instruction(Builder& b);
void forget_outputs(Builder& b);
// Counts the accesses of an instruction that ends the trace as TRACE_UNSUPPORTED.
void stop_as_unsupported(Builder& b);

}  // namespace forerun::lift
