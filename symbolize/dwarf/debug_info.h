#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "symbolize/binary.h"
#include "symbolize/dwarf/line_program.h"
#include "symbolize/dwarf/source_files.h"
#include "symbolize/dwarf/subprograms.h"

namespace forerun::dwarf {

struct Query {
  // The functions that hold one of these sorted addresses; all functions if not set.
  std::optional<std::span<const ElfAddress>> addresses;
  bool wants_inlined_scopes = true;
  bool wants_lines = false;
  bool wants_files = false;  // Needs wants_lines.
  bool wants_definitions = false;
  unsigned threads = 1;
  // If set, only the functions with these names, at these spans instead of their own. lld and mold
  // erase the addresses in the entries of a folded function.
  const HashMap<std::string_view, AddressSpan>* spans_by_name = nullptr;
};

// The answer from one compilation unit.
struct UnitFunctions {
  size_t unit_index = 0;
  std::vector<Subprogram> subprograms;
  std::vector<LineRow> lines;  // For those subprograms, by address.
  // Every function that it compiled, including copies of inline functions that the linker dropped.
  std::vector<std::string_view> definitions;
  bool shares_object_file = false;  // With another unit, which takes LTO.
  std::string missing_split_file;
  std::shared_ptr<const std::vector<SourceFile>> files;
};

// Reads only the units that the query needs, in parallel. `visit` is called once for each, in any
// order, never concurrently. Names are valid during the call only.
void read_functions(const Binary& binary, const Query& query,
                    const std::function<void(const UnitFunctions&)>& visit);

}  // namespace forerun::dwarf
