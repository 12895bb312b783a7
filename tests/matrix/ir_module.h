#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace forerun::testing {

// The control flow and the profile metadata of one module of textual LLVM IR.
class IrModule {
 public:
  explicit IrModule(std::string_view text);

  // Names match as substrings, so that they may be mangled.
  bool defines_function(std::string_view function) const;

  // The expected number of calls to `callee` per call of `function`, which has no loop, by the
  // branch weights and value profiles. NaN if that depends on a branch without weights.
  double get_call_probability(std::string_view function, std::string_view callee) const;

 private:
  using Block = std::vector<std::string>;
  using Function = std::map<std::string, Block>;  // By label, which is empty for the entry.

  const Function* find_function(std::string_view function) const;
  std::vector<uint64_t> get_profile_operands(const std::string& instruction) const;
  double get_target_share(const std::string& instruction, std::string_view callee) const;
  double count_calls(const Function& function, const std::string& label,
                     std::string_view callee) const;

  std::map<std::string, Function> functions_;
  std::map<std::string, std::string> metadata_;  // By number.
};

}  // namespace forerun::testing
