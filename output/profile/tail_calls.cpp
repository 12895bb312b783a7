#include "output/profile/tail_calls.h"

#include <algorithm>

#include "base/limits.h"
#include "unwind/x86/thunks.h"

namespace forerun {

TailCallGraph::TailCallGraph(const SampledCode& code, std::span<const CountedEdge> branches,
                             uint32_t max_depth)
    : max_depth_(std::min<size_t>(max_depth, kDeepestContext)) {
  HashSet<std::pair<ElfAddress, ElfAddress>> distinct;
  for (const CountedEdge& branch : branches) distinct.emplace(branch.from, branch.to);
  // Searches follow this order, which must not depend on the order of the counts.
  std::vector<std::pair<ElfAddress, ElfAddress>> sorted(distinct.begin(), distinct.end());
  std::ranges::sort(sorted);

  HashSet<std::pair<ElfAddress, Name>> seen;
  for (const auto& [from, to] : sorted) {
    const FunctionPart* caller = code.functions().part_at(from);
    const FunctionPart* callee = code.functions().part_at(to);
    if (caller == nullptr || callee == nullptr) continue;
    const auto instruction = decode_through_thunks(code.image(), from);
    if (!instruction || !seen.emplace(from, callee->function).second) continue;
    if (instruction->flow == ControlFlow::kCall) {
      callees_[instruction->next()].push_back(callee->function);
    } else if (instruction->flow == ControlFlow::kJump && caller->function != callee->function) {
      tail_calls_[caller->function].push_back({instruction->next(), callee->function});
      tail_called_.insert(callee->function);
    }
  }
}

std::span<const ElfAddress> TailCallGraph::between(ElfAddress return_address, Name function) {
  if (!tail_called_.contains(function)) return {};
  const auto callees = callees_.find(return_address);
  if (callees == callees_.end()) return {};
  const auto [answer, is_new] = answers_.try_emplace({return_address, function});
  if (is_new) answer->second = search(callees->second, function);
  return answer->second;
}

std::vector<ElfAddress> TailCallGraph::search(std::span<const Name> callees, Name goal) const {
  if (std::ranges::find(callees, goal) != callees.end()) return {};
  HashMap<Name, Chains> known{{goal, {1}}};
  unsigned count = 0;
  Name function = nullptr;
  for (const Name callee : callees) {
    const unsigned found = count_chains(callee, 0, known);
    if (found > 0) function = callee;
    count += found;
    if (count > 1) return {};
  }
  std::vector<ElfAddress> chain;
  while (count == 1 && function != goal) {
    const TailCall& step = *known[function].first_step;
    chain.push_back(step.end);
    function = step.callee;
  }
  return chain;
}

unsigned TailCallGraph::count_chains(Name from, uint32_t depth,
                                     HashMap<Name, Chains>& known) const {
  if (const auto found = known.find(from); found != known.end()) return found->second.count;
  const auto steps = tail_calls_.find(from);
  if (depth == max_depth_ || steps == tail_calls_.end()) return 0;
  known[from] = {};  // A chain that comes back here leads nowhere.
  Chains chains;
  for (const TailCall& step : steps->second) {
    const unsigned found = count_chains(step.callee, depth + 1, known);
    if (found > 0) chains = {chains.count + found, &step};
    if (chains.count > 1) break;
  }
  known[from] = chains;
  return chains.count;
}

}  // namespace forerun
