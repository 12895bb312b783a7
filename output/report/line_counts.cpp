#include "output/report/line_counts.h"

#include <algorithm>

#include "unwind/x86/instruction.h"

namespace forerun {
namespace {

// Compilers give line 0 to code that several lines share. What follows it usually has a line.
constexpr int kMaxInstructionsWithoutLine = 8;

// Contexts cut to their innermost calls, which is all that the result tells apart.
struct ShortContexts {
  ContextTrie trie;
  std::vector<ContextId> of_context{kRootContext};

  explicit ShortContexts(const ContextTrie& contexts) {
    for (uint32_t index = 1; index < contexts.size(); ++index) {
      ContextId reversed = kRootContext;  // Here a parent is the callee.
      ContextId context{index};
      for (size_t depth = 0; depth < kCallersPerContext && context != kRootContext; ++depth) {
        reversed = trie.enter(reversed, contexts.return_address(context));
        context = contexts.parent(context);
      }
      of_context.push_back(reversed);
    }
  }
};

class LineCounter {
 public:
  LineCounter(ModuleId module, const ExecutionCounts& counts, const HashSet<FunctionId>& functions,
              CodeNames& names)
      : module_(module), functions_(functions), names_(names), contexts_(counts.contexts) {
    for (const auto& [edge, count] : counts.ranges)
      ranges_[contexts_.of_context[index_of(edge.context)]][{edge.from, edge.to}] += count;
    for (const auto& [edge, count] : counts.branches)
      taken_[{contexts_.of_context[index_of(edge.context)], edge.from}] += count;
  }

  std::map<FunctionId, FunctionLines> count() && {
    for (const auto& [context, ranges] : ranges_) count_context(context, ranges);
    return std::move(result_);
  }

 private:
  using Ranges = HashMap<std::pair<ElfAddress, ElfAddress>, uint64_t>;

  struct Site {
    std::optional<Instruction> instruction;
    std::span<const Place> places;
    bool is_wanted = false;
  };

  // One copy of a function's body, in one context.
  struct Copy {
    ContextLines own;
    // For each line that calls an inlined function, the count of that one's first instruction.
    std::map<Place, uint64_t> inlined_entries;
  };
  using Copies = std::map<std::pair<std::vector<Place>, FunctionId>, Copy>;

  Site site_at(ElfAddress address) {
    const auto [entry, is_new] = sites_.try_emplace(address);
    Site& site = entry->second;
    if (!is_new) return site;
    const CodeImage& image = names_.module(module_).symbolizer->code().image();
    site = {decode_instruction(image.bytes_from(address), address),
            names_.places_at(module_, address)};
    site.is_wanted = std::ranges::any_of(
        site.places, [&](const Place& place) { return functions_.contains(place.function); });
    return site;
  }

  std::vector<std::pair<ElfAddress, uint64_t>> wanted_instructions(const Ranges& ranges) {
    HashMap<ElfAddress, uint64_t> counts;
    for (const auto& [range, count] : ranges) {
      for (ElfAddress at = range.first; at <= range.second && count > 0;) {
        const Site site = site_at(at);
        if (!site.instruction) break;
        if (site.is_wanted) counts[at] += count;
        at = site.instruction->next();
      }
    }
    std::vector<std::pair<ElfAddress, uint64_t>> sorted(counts.begin(), counts.end());
    std::ranges::sort(sorted);
    return sorted;
  }

  void count_context(ContextId context, const Ranges& ranges) {
    Copies copies;
    for (const auto& [address, count] : wanted_instructions(ranges)) {
      const Site site = site_at(address);
      for (size_t level = 0; level < site.places.size(); ++level) {
        const Place& place = site.places[level];
        if (!functions_.contains(place.function)) continue;
        Copy& copy = copies[{{site.places.begin(), site.places.begin() + level}, place.function}];
        if (level + 1 < site.places.size()) {
          copy.inlined_entries.try_emplace(place, count);
        } else {
          count_instruction(context, site, count, copy.own);
        }
      }
    }
    for (auto& [key, copy] : copies) {
      for (const auto& [place, count] : copy.inlined_entries)
        copy.own.lines.try_emplace(place, LineCounts{count});
      result_[key.second][callers_of(context, key.first)].add(copy.own);
    }
  }

  // As in LLVM's profiles, a line ran as often as its busiest instruction.
  void count_instruction(ContextId context, const Site& site, uint64_t count, ContextLines& own) {
    own.instructions += count;
    LineCounts& line = own.lines[site.places.back()];
    line.count = std::max(line.count, count);
    const Instruction& instruction = *site.instruction;
    if (instruction.flow != ControlFlow::kConditionalJump || !instruction.target || taken_.empty())
      return;
    BranchCounts& branch = line.branches[{line_reached(site, *instruction.target),
                                          line_reached(site, instruction.next())}];
    branch.executed += count;
    if (const auto taken = taken_.find({context, instruction.address}); taken != taken_.end())
      branch.taken += std::min(taken->second, count);
  }

  // The first line of `from`'s function that runs after a jump to `address`.
  uint32_t line_reached(const Site& from, ElfAddress address) {
    const size_t level = from.places.size() - 1;
    for (int step = 0; step < kMaxInstructionsWithoutLine; ++step) {
      const Site to = site_at(address);
      if (!to.instruction) break;
      if (to.places.back().line != 0) {
        const bool stays = to.places.size() > level &&
                           to.places[level].function == from.places[level].function &&
                           to.places[level].file == from.places[level].file;
        return stays ? to.places[level].line : 0;
      }
      const bool jumps = to.instruction->flow == ControlFlow::kJump && to.instruction->target;
      address = jumps ? *to.instruction->target : to.instruction->next();
    }
    return 0;
  }

  Callers callers_of(ContextId context, std::span<const Place> inlined_calls) {
    Callers callers;  // Outermost first, for now.
    for (; context != kRootContext; context = contexts_.trie.parent(context)) {
      const auto places = names_.places_at(module_, contexts_.trie.return_address(context) - 1);
      callers.append_range(places);
    }
    callers.append_range(inlined_calls);
    std::ranges::reverse(callers);
    callers.resize(std::min(callers.size(), kCallersPerContext));
    return callers;
  }

  ModuleId module_;
  const HashSet<FunctionId>& functions_;
  CodeNames& names_;
  ShortContexts contexts_;
  std::map<ContextId, Ranges> ranges_;
  HashMap<std::pair<ContextId, ElfAddress>, uint64_t> taken_;
  HashMap<ElfAddress, Site> sites_;
  std::map<FunctionId, FunctionLines> result_;
};

}  // namespace

void ContextLines::add(const ContextLines& other) {
  instructions += other.instructions;
  for (const auto& [place, counts] : other.lines) {
    LineCounts& line = lines[place];
    line.count += counts.count;
    for (const auto& [ways, branch] : counts.branches) {
      line.branches[ways].taken += branch.taken;
      line.branches[ways].executed += branch.executed;
    }
  }
}

std::map<FunctionId, FunctionLines> count_lines(ModuleId module, const ExecutionCounts& counts,
                                                const HashSet<FunctionId>& functions,
                                                CodeNames& names) {
  return LineCounter(module, counts, functions, names).count();
}

}  // namespace forerun
