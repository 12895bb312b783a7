#include "output/profile/inlining_scope.h"

#include <algorithm>

#include "symbolize/dwarf/debug_info.h"

namespace forerun {

InliningScope::InliningScope(const Binary& binary, std::span<const ElfAddress> addresses,
                             const ProfileNode& root, unsigned threads) {
  // ThinLTO renames the static functions that other units come to refer to.
  shows_lto_ = std::ranges::any_of(binary.symbols().all(), [](const Symbol& symbol) {
    return std::string_view(symbol.name).contains(".llvm.");
  });
  if (!binary.features().has_debug_info) return;

  HashMap<std::string_view, Name> profiled;
  for_each_sampled(root, [&](const ProfileNode& node) {
    profiled.emplace(node.function()->text, node.function());
  });
  const auto find = [&](std::string_view name) {
    const auto found = profiled.find(profile_name(name));
    return found != profiled.end() ? found->second : nullptr;
  };
  // A function's home is where its own code is from, or else the first unit that inlined it.
  HashMap<Name, std::pair<bool, UnitIndex>> best_homes;
  const dwarf::Query query{.addresses = addresses, .wants_definitions = true, .threads = threads};
  dwarf::read_functions(binary, query, [&](const dwarf::UnitFunctions& unit) {
    const UnitIndex index{unit.unit_index};
    shows_lto_ |= unit.shares_object_file;
    for (const std::string_view name : unit.definitions) definitions_.emplace(index, find(name));
    for (const dwarf::Subprogram& subprogram : unit.subprograms) {
      for (const dwarf::Scope& scope : subprogram.scopes) {
        const std::pair home(scope.caller != kNoScope, index);
        auto& best = best_homes.try_emplace(find(scope.function.name), home).first->second;
        best = std::min(best, home);
      }
    }
  });
  for (const auto& [function, home] : best_homes) homes_.emplace(function, home.second);
}

bool InliningScope::are_compiled_together(Name function, Name callee) const {
  const auto home = homes_.find(function);
  return home != homes_.end() && definitions_.contains({home->second, callee});
}

}  // namespace forerun
