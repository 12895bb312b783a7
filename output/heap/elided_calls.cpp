#include "output/heap/elided_calls.h"

#include <algorithm>

#include "symbolize/operator_names.h"
#include "unwind/x86/instruction.h"

namespace forerun {
namespace {

constexpr size_t kLongestPath = 3;
constexpr size_t kMaxPaths = 16;
constexpr uint64_t kDirectCallBytes = 5;
constexpr std::string_view kPltSuffix = "@plt";

}  // namespace

ElidedCalls::ElidedCalls(const Binary& binary) : binary_(binary), names_(binary, {}) {
  for (const Symbol& symbol : binary.symbols().all()) {
    if (symbol.is_function()) definitions_.emplace(symbol.name, &symbol);
  }
}

std::vector<ElidedCalls::Path> ElidedCalls::to_operator_new(ElfAddress call, bool must_be_own) {
  return search(call, [&](const Callee& callee) {
    return is_operator_new(callee.name) && (callee.definition != nullptr || !must_be_own);
  });
}

std::vector<ElidedCalls::Path> ElidedCalls::to_function(ElfAddress call, ElfAddress callee) {
  const Symbol* wanted = binary_.symbols().function_at(callee);
  if (wanted == nullptr) return {};
  return search(call, [&](const Callee& each) {
    return each.definition != nullptr &&
           (each.definition->span == wanted->span ||
            source_function_name(each.name) == source_function_name(wanted->name));
  });
}

std::vector<ElidedCalls::Path> ElidedCalls::search(ElfAddress call, const Goal& is_goal) {
  const ElfAddress start = call + 1 - kDirectCallBytes;
  const auto instruction = decode_instruction(names_.code().image().bytes_from(start), start);
  std::vector<Path> found;
  std::vector<ElfAddress> jumps;
  if (instruction && instruction->flow == ControlFlow::kCall && instruction->target &&
      instruction->length == kDirectCallBytes)
    extend(*instruction->target, is_goal, jumps, found);
  return found;
}

void ElidedCalls::extend(ElfAddress target, const Goal& is_goal, std::vector<ElfAddress>& jumps,
                         std::vector<Path>& found) {
  const Callee& callee = callee_at(target);
  if (is_goal(callee)) {
    found.emplace_back(jumps.rbegin(), jumps.rend());
    return;
  }
  if (callee.definition == nullptr || jumps.size() == kLongestPath) return;
  for (const Jump& jump : jumps_out_of(*callee.definition)) {
    if (found.size() >= kMaxPaths) return;
    jumps.push_back(jump.from);
    extend(jump.to, is_goal, jumps, found);
    jumps.pop_back();
  }
}

// A library calls its own exported functions through the PLT.
const ElidedCalls::Callee& ElidedCalls::callee_at(ElfAddress target) {
  const auto [entry, is_new] = callees_.try_emplace(target);
  Callee& callee = entry->second;
  if (!is_new) return callee;
  if (names_.is_in_plt(target)) {
    callee.name = names_.frames_at(target).front().symbol;
    if (callee.name.ends_with(kPltSuffix))
      callee.name.resize(callee.name.size() - kPltSuffix.size());
    if (const auto own = definitions_.find(callee.name); own != definitions_.end())
      callee.definition = own->second;
  } else if (const Symbol* symbol = binary_.symbols().function_at(target);
             symbol != nullptr && symbol->span.begin == target) {
    callee = {symbol->name, symbol};
  }
  return callee;
}

const std::vector<ElidedCalls::Jump>& ElidedCalls::jumps_out_of(const Symbol& function) {
  const auto [entry, is_new] = jumps_.try_emplace(function.span.begin);
  for (ElfAddress address = function.span.begin; is_new && function.span.contains(address);) {
    const auto instruction = decode_instruction(names_.code().image().bytes_from(address), address);
    if (!instruction) break;
    if (instruction->target && instruction->flow != ControlFlow::kCall &&
        !function.span.contains(*instruction->target))
      entry->second.push_back({address, *instruction->target});
    address = instruction->next();
  }
  return entry->second;
}

}  // namespace forerun
