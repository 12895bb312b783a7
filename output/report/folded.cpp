#include <fmt/format.h>

#include <algorithm>

#include "output/report/call_tree.h"
#include "output/report/stack_formats.h"

namespace forerun {

std::string format_folded(const StackProfile& profile, CodeNames& names, Measure measure) {
  const CallTree tree(profile, names, measure,
                      {.has_inlined_frames = true, .has_units = true, .has_processes = true});
  std::map<std::string, uint64_t> amounts;  // Overloads share a name, and so a line.
  for (uint32_t leaf = 1; leaf < tree.nodes.size(); ++leaf) {
    if (tree.nodes[leaf].self == 0) continue;
    std::string line;
    for (std::vector path = tree.path_to(leaf); !path.empty(); path.pop_back()) {
      const Function& function = names.function(path.back()->function);
      std::ranges::replace_copy(function.name, std::back_inserter(line), ';', ':');
      if (path.back()->is_inlined) line += "_[i]";
      if (names.module(function.module).kind == Module::Kind::kKernel) line += "_[k]";
      line += path.size() > 1 ? ';' : ' ';
    }
    amounts[std::move(line)] += tree.nodes[leaf].self;
  }
  const uint64_t unit = measure == Measure::kCpuTime ? 1000 : 1;
  std::string text;
  for (const auto& [line, amount] : amounts)
    fmt::format_to(std::back_inserter(text), "{}{}\n", line, (amount + unit / 2) / unit);
  return text;
}

}  // namespace forerun
