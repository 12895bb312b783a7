#include "output/heap/allocation_contexts.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "output/heap/elided_calls.h"
#include "symbolize/operator_names.h"

namespace forerun {
namespace {

// A context by address, with the tail calls put back.
struct MachineContext {
  std::vector<ElfAddress> calls;
  bool uses_operator_new = false;
  bool is_guess = false;  // One of several ways to the allocator.
  const HeapTotals* totals = nullptr;
};

class StackRestorer {
 public:
  StackRestorer(const StackTable& stacks, const Binary& binary)
      : stacks_(stacks), build_id_(binary.elf().build_id()), elided_(binary) {}

  void add(const HeapContext& context, const HeapTotals& totals, std::vector<MachineContext>& to) {
    std::vector<ElfAddress> calls = own_calls(context.stack);
    if (calls.empty()) return;
    // A program's own operator new may jump to malloc, and so pass for it.
    const bool seems_malloc = context.allocator == AllocatorKind::kMalloc;
    const auto [ways, is_new] = ways_to_new_.try_emplace({calls.front(), seems_malloc});
    if (is_new) ways->second = elided_.to_operator_new(calls.front(), seems_malloc);
    if (ways->second.empty()) to.push_back({calls, !seems_malloc, false, &totals});
    for (const ElidedCalls::Path& way : ways->second) {
      to.push_back({way, true, ways->second.size() > 1, &totals});
      to.back().calls.append_range(calls);
    }
  }

 private:
  std::vector<ElfAddress> own_calls(StackId stack) {
    std::vector<ElfAddress> calls;
    for (; stack != kEmptyStack; stack = stacks_.caller(stack)) {
      const StackFrame& frame = stacks_.frame(stacks_.innermost(stack));
      if (frame.kind != FrameKind::kBinary || stacks_.text(frame.name) != build_id_) break;
      if (!calls.empty()) calls.append_range(jumps_between(frame.address, calls.back()));
      calls.push_back(frame.address);
    }
    return calls;
  }

  const std::vector<ElfAddress>& jumps_between(ElfAddress call, ElfAddress callee) {
    const auto [jumps, is_new] = jumps_between_.try_emplace({call, callee});
    if (is_new) {
      const std::vector<ElidedCalls::Path> ways = elided_.to_function(call, callee);
      if (ways.size() == 1) jumps->second = ways.front();
    }
    return jumps->second;
  }

  const StackTable& stacks_;
  std::string build_id_;
  ElidedCalls elided_;
  HashMap<std::pair<ElfAddress, bool>, std::vector<ElidedCalls::Path>> ways_to_new_;
  HashMap<std::pair<ElfAddress, ElfAddress>, std::vector<ElfAddress>> jumps_between_;
};

// Clang's own clones, from an earlier heap profile, count for the function that they copy.
std::string_view name_in_source(std::string_view symbol) {
  return source_function_name(symbol.substr(0, symbol.find(".memprof.")));
}

class CallNamer {
 public:
  CallNamer(const Binary& binary, std::span<const ElfAddress> addresses, AllocationContexts& into)
      : symbolizer_(binary, addresses), into_(into) {
    into.problem = symbolizer_.problem();
    into.calls.push_back({into.names.intern("(other binaries)")});
  }

  // Innermost first. Empty without debug info.
  const std::vector<CallId>& calls_at(ElfAddress address) {
    const auto [entry, is_new] = by_address_.try_emplace(address);
    if (!is_new) return entry->second;
    const std::vector<SourceFrame> frames = symbolizer_.frames_at(address);
    if (frames.front().first_line == 0 && frames.back().line == 0) return entry->second;
    for (size_t depth = frames.size(); depth-- > 0;)
      entry->second.push_back(intern(frames[depth], depth > 0));
    return entry->second;
  }

 private:
  CallId intern(const SourceFrame& frame, bool is_inlined) {
    const Name function = into_.names.intern(name_in_source(frame.symbol));
    const uint32_t offset = (frame.line - frame.first_line) & 0xffff;
    const auto [id, is_new] = ids_.try_emplace({function, offset, frame.column, is_inlined},
                                               next_id<CallId>(into_.calls));
    if (is_new) {
      const std::filesystem::path file = frame.file != nullptr ? frame.file->path : "";
      into_.calls.push_back({function, offset, frame.column, is_inlined,
                             fmt::format("{}:{}", file.filename().string(), frame.line)});
    }
    return id->second;
  }

  Symbolizer symbolizer_;
  AllocationContexts& into_;
  HashMap<ElfAddress, std::vector<CallId>> by_address_;
  HashMap<std::tuple<Name, uint32_t, uint32_t, bool>, CallId> ids_;
};

AllocationContext name_context(const MachineContext& context, CallNamer& namer,
                               const AllocationContexts& table) {
  AllocationContext named{.uses_operator_new = context.uses_operator_new};
  for (const ElfAddress address : context.calls) {
    const std::vector<CallId>& calls = namer.calls_at(address);
    if (calls.empty()) break;
    for (const CallId call : calls) {
      named.calls.push_back(call);
      // The program's own operator new, which may have been inlined.
      if (!is_operator_new(table.call(call).function->text)) continue;
      named.calls.clear();
      named.uses_operator_new = true;
    }
  }
  return named;
}

std::vector<AllocationContext> merge(std::span<const MachineContext> contexts, CallNamer& namer,
                                     const AllocationContexts& table) {
  // One call in the source may be inlined in some places and not in others.
  using Key = std::vector<std::tuple<Guid, uint32_t, uint32_t>>;
  std::map<Key, std::pair<AllocationContext, HeapTotals>> merged;
  for (const MachineContext& context : contexts) {
    AllocationContext named = name_context(context, namer, table);
    if (named.calls.empty()) continue;
    named.calls.push_back(kOutsideCall);
    Key key;
    for (const CallId id : named.calls) {
      const SourceCall& call = table.call(id);
      key.emplace_back(call.function->guid, call.line_offset, call.column);
    }
    HeapTotals& sum = merged.try_emplace(key, std::move(named), HeapTotals{}).first->second.second;
    if (context.is_guess) {
      sum.lost_track += HeapEvidence::of(*context.totals).amount;
    } else {
      sum += *context.totals;
    }
  }
  std::vector<AllocationContext> result;
  for (auto& [key, entry] : merged) {
    auto& [context, totals] = entry;
    context.evidence = HeapEvidence::of(totals);
    context.live_bytes = totals.live_amount().bytes + totals.left_over.bytes;
    result.push_back(std::move(context));
  }
  std::ranges::stable_sort(result, std::greater(), [](const AllocationContext& context) {
    return context.evidence.amount.bytes;
  });
  return result;
}

}  // namespace

std::map<std::string, std::string> allocating_binaries(const HeapProfile& profile) {
  std::map<std::string, std::string> paths;
  const StackTable& stacks = profile.stacks;
  for (const auto& [context, totals] : profile.totals()) {
    if (context.stack == kEmptyStack) continue;
    const StackFrame& frame = stacks.frame(stacks.innermost(context.stack));
    if (frame.kind == FrameKind::kBinary)
      paths.try_emplace(stacks.text(frame.name), stacks.path_of(frame.name));
  }
  return paths;
}

AllocationContexts find_allocation_contexts(const HeapProfile& profile, const Binary& binary) {
  const std::map<HeapContext, HeapTotals> totals = profile.totals();
  std::vector<MachineContext> contexts;
  StackRestorer restorer(profile.stacks, binary);
  for (const auto& [context, sums] : totals) restorer.add(context, sums, contexts);

  std::set<ElfAddress> addresses;
  for (const MachineContext& context : contexts)
    addresses.insert(context.calls.begin(), context.calls.end());
  AllocationContexts result;
  CallNamer namer(binary, std::vector(addresses.begin(), addresses.end()), result);
  result.contexts = merge(contexts, namer, result);
  return result;
}

}  // namespace forerun
