#include "output/profile/merged_calls.h"

#include <algorithm>

#include "unwind/x86/thunks.h"

namespace forerun {
namespace {

// Ends a walk that goes round a loop, and bounds the work per probe.
constexpr int kMaxSteps = 256;

// A missing number may also be that of a block that was folded away, or lie past the last one.
void drop_doubtful(std::vector<MergedCalls::Origin>& origins) {
  HashMap<ElfAddress, int> arrivals;
  for (const auto& origin : origins) {
    if (origin.join) ++arrivals[*origin.join];
  }
  std::erase_if(origins, [&](const auto& origin) {
    return origin.join ? arrivals[*origin.join] < 2 : arrivals[origin.witness] >= 2;
  });
  if (origins.size() == 1 && !origins.front().is_lone_gap) origins.clear();
}

}  // namespace

std::span<const MergedCalls::Origin> MergedCalls::origins_of(ElfAddress call) {
  if (const FunctionPart* part = code_.functions().part_at(call);
      part != nullptr && followed_.insert(part).second) {
    const ProbeNumbers kept = numbers_in(*part);
    Calls found;
    for (const ProbeId id : probes_.probes_in(part->span)) {
      const Probe& probe = probes_.probe(id);
      if (!probe.is_call && probes_.scope(probe.scope).function != nullptr)
        follow(probe, *part, kept, found);
    }
    for (auto& [address, origins] : found) drop_doubtful(origins);
    calls_.merge(found);
  }
  const auto known = calls_.find(call);
  return known != calls_.end() ? known->second : std::span<const Origin>();
}

MergedCalls::ProbeNumbers MergedCalls::numbers_in(const FunctionPart& part) const {
  ProbeNumbers numbers;
  HashSet<ScopeId> seen;
  for (const ProbeId id : probes_.probes_in(part.span)) {
    const Probe& probe = probes_.probe(id);
    numbers.emplace(probe.scope, probe.location.offset);
    for (ScopeId inner = probe.scope; inner != kNoScope && seen.insert(inner).second;) {
      const ProbeScope& scope = probes_.scope(inner);
      numbers.emplace(scope.caller, scope.call_probe);
      inner = scope.caller;
    }
  }
  return numbers;
}

// Walks from a block's probe for as long as the code runs whenever that block does.
void MergedCalls::follow(const Probe& block, const FunctionPart& part, const ProbeNumbers& kept,
                         Calls& found) const {
  uint32_t number = block.location.offset;
  std::optional<ElfAddress> join;
  ElfAddress address = block.address;
  for (int step = 0; step < kMaxSteps && part.span.contains(address); ++step) {
    // Of the probes at one address, the order is not known.
    for (const ProbeId id : probes_.probes_in({address, address + 1})) {
      const Probe& probe = probes_.probe(id);
      if (const uint32_t call = call_in(block.scope, probe); call - number <= 1 && !join) {
        number = call;
      } else if (probe.is_call || join.value_or(address) != address) {
        return;
      } else if (step > 0) {
        join = address;
      }
    }
    const auto instruction = decode_through_thunks(code_.image(), address);
    if (!instruction) return;
    const bool is_jump = instruction->flow == ControlFlow::kJump;
    if (is_jump && instruction->target && code_.callee_at(*instruction->target) == nullptr) {
      address = *instruction->target;
      continue;
    }
    const bool is_call = instruction->flow == ControlFlow::kCall;
    if ((is_jump || is_call) && probes_.call_probe_at(address) == nullptr) {
      if (kept.contains({block.scope, ++number})) return;
      found[address].push_back({.call = {address, {number, 0}, block.scope, true},
                                .witness = block.address,
                                .join = join,
                                .is_lone_gap = kept.contains({block.scope, number + 1})});
    }
    if (!is_call && instruction->flow != ControlFlow::kFallThrough) return;
    address = instruction->next();
  }
}

uint32_t MergedCalls::call_in(ScopeId scope, const Probe& probe) const {
  if (probe.scope == scope) return probe.is_call ? probe.location.offset : 0;
  for (ScopeId inner = probe.scope; inner != kNoScope; inner = probes_.scope(inner).caller) {
    if (probes_.scope(inner).caller == scope) return probes_.scope(inner).call_probe;
  }
  return 0;
}

}  // namespace forerun
