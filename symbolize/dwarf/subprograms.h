#pragma once

#include <deque>
#include <span>
#include <string_view>
#include <vector>

#include "base/hash_map.h"
#include "symbolize/dwarf/line_program.h"
#include "symbolize/dwarf/unit.h"
#include "symbolize/frame.h"

namespace forerun::dwarf {

struct Declaration {
  std::string_view name;  // The linkage name, if there is one.
  uint32_t line = 0;
};

struct Scope {
  Declaration function;
  ScopeId caller = kNoScope;
  uint32_t call_line = 0;
  uint32_t call_discriminator = 0;
  std::vector<AddressSpan> spans;
  uint32_t call_file = 0;
  uint32_t call_column = 0;
};

struct Subprogram {
  uint64_t offset = 0;
  // The function itself, then what is inlined in it. Callers come before their callees.
  std::vector<Scope> scopes;
  // Its own line sequence, if identical code folding left the unit several at its address.
  std::vector<LineRow> folded_lines;
};

// Reads the functions of one unit.
class SubprogramReader {
 public:
  // `neighbours` are the units of the same section, in order, which LTO makes entries refer to.
  // `supplement` has those of the file that dwz moved shared entries to.
  SubprogramReader(const Unit& unit, const std::deque<Unit>& neighbours,
                   const std::deque<Unit>& supplement)
      : unit_(unit), neighbours_(neighbours), supplement_(supplement) {}

  // Every function that has code, without its inlined scopes.
  std::vector<Subprogram> list();
  void add_inlined_scopes(Subprogram& subprogram);

 private:
  Declaration declaration_of(Entry entry) const;
  const Unit* unit_holding(uint64_t offset, bool is_in_supplement) const;

  const Unit& unit_;
  const std::deque<Unit>& neighbours_;
  const std::deque<Unit>& supplement_;
  HashMap<std::pair<uint16_t, uint64_t>, Declaration> by_origin_;  // Its form and value.
};

}  // namespace forerun::dwarf
