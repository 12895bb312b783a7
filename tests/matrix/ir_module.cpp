#include "tests/matrix/ir_module.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <regex>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "symbolize/names.h"

namespace forerun::testing {
namespace {

// The first group of each match.
std::vector<std::string> find_matches(const std::string& text, const std::regex& pattern) {
  return {std::sregex_token_iterator(text.begin(), text.end(), pattern, 1),
          std::sregex_token_iterator()};
}

}  // namespace

IrModule::IrModule(std::string_view text) {
  Function* function = nullptr;
  Block* block = nullptr;
  bool is_in_switch = false;
  while (!text.empty()) {
    std::string_view line = take_line(text);
    if (line.starts_with("define ")) {
      take_until(line, "@");
      function = &functions_[std::string(take_until(line, "("))];
      block = &(*function)[""];
    } else if (line.starts_with('!')) {
      const std::string number(take_word(line).substr(1));
      metadata_[number] = line;
    } else if (line == "}") {
      function = nullptr;
    } else if (function != nullptr && line.starts_with(' ')) {
      (is_in_switch ? block->back() : block->emplace_back()) += line;
      is_in_switch = line.starts_with("  switch ") || (is_in_switch && !line.starts_with("  ]"));
    } else if (function != nullptr && !line.empty() && !block->empty()) {
      block = &(*function)[std::string(take_until(line, ":"))];
    }
  }
}

bool IrModule::defines_function(std::string_view function) const {
  return find_function(function) != nullptr;
}

double IrModule::get_call_probability(std::string_view function, std::string_view callee) const {
  const Function* body = find_function(function);
  if (body == nullptr) fail("the IR does not define {}", function);
  return count_calls(*body, "", callee);
}

const IrModule::Function* IrModule::find_function(std::string_view function) const {
  const auto found = std::ranges::find_if(
      functions_, [&](const auto& entry) { return entry.first.contains(function); });
  return found != functions_.end() ? &found->second : nullptr;
}

std::vector<uint64_t> IrModule::get_profile_operands(const std::string& instruction) const {
  static const std::regex kAttachment(R"(!prof !(\d+))");
  static const std::regex kOperand(R"(i32 -?\d+|i64 -?\d+)");
  std::vector<uint64_t> operands;
  for (const std::string& number : find_matches(instruction, kAttachment)) {
    const std::string& node = metadata_.at(number);
    for (std::sregex_iterator match(node.begin(), node.end(), kOperand), end; match != end;
         ++match) {
      const uint64_t value = std::stoll(match->str().substr(4));
      operands.push_back(match->str().starts_with("i32") ? static_cast<uint32_t>(value) : value);
    }
  }
  return operands;
}

// A value profile is a kind, a total, and pairs of a GUID and a count. The total can still include
// targets that were promoted, so shares are of the remaining counts.
double IrModule::get_target_share(const std::string& instruction, std::string_view callee) const {
  static const std::regex kDirectCall(R"(call [^@%]*@([\w.$]+)\()");
  if (!instruction.contains(" call ")) return 0;
  if (const auto names = find_matches(instruction, kDirectCall); !names.empty())
    return names.front().contains(callee) ? 1 : 0;
  constexpr uint64_t kAlreadyPromoted = UINT64_MAX;
  const std::vector<uint64_t> operands = get_profile_operands(instruction);
  uint64_t callee_count = 0, total_count = 0;
  for (size_t index = 2; index + 1 < operands.size(); index += 2) {
    if (operands[index + 1] == kAlreadyPromoted) continue;
    total_count += operands[index + 1];
    for (const auto& [name, body] : functions_) {
      if (name.contains(callee) && operands[index] == std::to_underlying(guid_of(name)))
        callee_count += operands[index + 1];
    }
  }
  return static_cast<double>(callee_count) /
         static_cast<double>(std::max<uint64_t>(total_count, 1));
}

double IrModule::count_calls(const Function& function, const std::string& label,
                             std::string_view callee) const {
  static const std::regex kSuccessor(R"(label %([\w.]+))");
  const Block& block = function.at(label);
  double call_count = 0;
  for (const std::string& instruction : block) call_count += get_target_share(instruction, callee);

  std::vector<double> successor_counts;
  for (const std::string& successor : find_matches(block.back(), kSuccessor))
    successor_counts.push_back(count_calls(function, successor, callee));
  if (successor_counts.empty()) return call_count;
  if (std::ranges::all_of(successor_counts,
                          [&](double count) { return count == successor_counts.front(); }))
    return call_count + successor_counts.front();
  const std::vector<uint64_t> weights = get_profile_operands(block.back());
  if (weights.size() != successor_counts.size()) return std::numeric_limits<double>::quiet_NaN();
  return call_count +
         std::inner_product(weights.begin(), weights.end(), successor_counts.begin(), 0.0) /
             std::accumulate(weights.begin(), weights.end(), 0.0);
}

}  // namespace forerun::testing
