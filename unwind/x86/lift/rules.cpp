#include "unwind/x86/lift/rules.h"

#include <Zydis/Mnemonic.h>

#include <sstream>

namespace forerun::lift {

Rules::Rules() : rules_(ZYDIS_MNEMONIC_MAX_VALUE + 1) {
  for (size_t index = 0; index < rules_.size(); ++index) {
    const auto mnemonic = static_cast<ZydisMnemonic>(index);
    mnemonics_.emplace(ZydisMnemonicGetString(mnemonic), mnemonic);
  }
  for (const auto add_rules : {add_arithmetic_rules, add_bit_rules, add_data_rules,
                               add_control_rules, add_vector_move_rules, add_shuffle_rules,
                               add_packed_rules, add_mask_rules, add_float_rules}) {
    add_rules(*this);
  }
}

void Rules::add(std::string_view names, const Rule& rule) {
  std::istringstream list{std::string(names)};
  for (std::string name; list >> name;) {
    for (const std::string& form : {name, "v" + name}) {
      if (const auto known = mnemonics_.find(form); known != mnemonics_.end())
        rules_[known->second] = rule;
    }
  }
}

}  // namespace forerun::lift
