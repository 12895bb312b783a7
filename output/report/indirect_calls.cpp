#include "output/report/indirect_calls.h"

#include <algorithm>

#include "unwind/x86/thunks.h"

namespace forerun {
namespace {

bool is_indirect_call(const Symbolizer& symbolizer, ElfAddress from, ElfAddress to) {
  const auto instruction = decode_through_thunks(symbolizer.code().image(), from);
  if (!instruction || instruction->target || symbolizer.is_in_plt(from)) return false;
  if (instruction->flow != ControlFlow::kJump) return instruction->flow == ControlFlow::kCall;
  return to == kForeignAddress || symbolizer.function_start(to) == to;  // Not a switch.
}

}  // namespace

std::vector<IndirectCall> find_indirect_calls(ModuleId module, const ExecutionCounts& counts,
                                              CodeNames& names) {
  HashMap<std::pair<ElfAddress, ElfAddress>, uint64_t> branches;
  for (const auto& [edge, count] : counts.branches) branches[{edge.from, edge.to}] += count;

  std::map<ElfAddress, std::map<std::optional<FunctionId>, uint64_t>> sites;
  for (const auto& [ends, count] : std::map(branches.begin(), branches.end())) {
    const auto& [from, to] = ends;
    if (count == 0 || !is_indirect_call(*names.module(module).symbolizer, from, to)) continue;
    std::optional<FunctionId> target;
    if (to != kForeignAddress) target = names.places_at(module, to).front().function;
    sites[from][target] += count;
  }

  std::vector<IndirectCall> calls;
  for (const auto& [site, targets] : sites) {
    if (!targets.rbegin()->first) continue;
    const std::span<const Place> places = names.places_at(module, site);
    IndirectCall& call = calls.emplace_back(IndirectCall{places.back(), places.front().function});
    for (const auto& [function, count] : targets) {
      call.targets.push_back({function, count});
      call.count += count;
    }
    std::ranges::stable_sort(call.targets, std::greater(), &IndirectCall::Target::count);
  }
  return calls;
}

}  // namespace forerun
