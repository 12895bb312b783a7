#include "symbolize/function_table.h"

#include <algorithm>
#include <map>

namespace forerun {
namespace {

ElfAddress start_of(const FunctionPart& part) { return part.span.begin; }

// Cuts `part` wherever a scope begins or ends. Callees come after their callers, so painting the
// scopes in order leaves the innermost on each piece.
std::vector<ScopeRun> innermost_scopes(const dwarf::Subprogram& subprogram, AddressSpan part) {
  std::vector<ScopeRun> coats{{part, ScopeId{0}}};
  std::vector<ElfAddress> cuts{part.begin, part.end};
  for (uint32_t index = 1; index < subprogram.scopes.size(); ++index) {
    for (const AddressSpan span : subprogram.scopes[index].spans) {
      const AddressSpan inside{std::max(span.begin, part.begin), std::min(span.end, part.end)};
      if (inside.begin >= inside.end) continue;
      coats.push_back({inside, ScopeId{index}});
      cuts.insert(cuts.end(), {inside.begin, inside.end});
    }
  }
  std::ranges::sort(cuts);
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());

  std::vector<ScopeId> scope_of_piece(cuts.size() - 1);
  for (const auto& [span, scope] : coats) {
    size_t piece = std::ranges::lower_bound(cuts, span.begin) - cuts.begin();
    for (; cuts[piece] < span.end; ++piece) scope_of_piece[piece] = scope;
  }
  std::vector<ScopeRun> runs;
  for (size_t piece = 0; const ScopeId scope : scope_of_piece) {
    if (runs.empty() || runs.back().scope != scope) runs.push_back({{cuts[piece]}, scope});
    runs.back().span.end = cuts[++piece];
  }
  return runs;
}

FunctionPart make_part(const dwarf::Subprogram& subprogram, AddressSpan span,
                       const dwarf::UnitFunctions& unit, NameTable& names) {
  const std::span lines = subprogram.folded_lines.empty() ? unit.lines : subprogram.folded_lines;
  FunctionPart part{.span = span, .runs = innermost_scopes(subprogram, span), .files = unit.files};
  part.scopes.reserve(subprogram.scopes.size());
  for (const dwarf::Scope& scope : subprogram.scopes) {
    Location call_site;
    if (scope.caller != kNoScope) {
      call_site =
          part.scopes[index_of(scope.caller)].locate(scope.call_line, scope.call_discriminator);
    }
    part.scopes.push_back({names.intern(scope.function.name), scope.function.line, scope.caller,
                           call_site, scope.call_file, scope.call_column});
  }
  part.function = part.scopes.front().function;
  part.lines.assign(std::ranges::lower_bound(lines, span.begin, {}, &dwarf::LineRow::address),
                    std::ranges::lower_bound(lines, span.end, {}, &dwarf::LineRow::address));
  return part;
}

// Whether the names are two variants of one C++ constructor or destructor, such as C1 and C2. The
// compiler makes one an alias of the other, and searching all units for it would find nothing.
bool are_structor_variants(std::string_view left, std::string_view right) {
  const size_t index = std::ranges::mismatch(left, right).in1 - left.begin();
  return left.starts_with("_Z") && left.size() == right.size() && index > 0 &&
         index < left.size() && (left[index - 1] == 'C' || left[index - 1] == 'D') &&
         left[index] + right[index] == '1' + '2' &&
         left.substr(index + 1) == right.substr(index + 1);
}

}  // namespace

FunctionTable::FunctionTable(const Binary& binary, const FunctionQuery& query, NameTable& names) {
  add_from_debug_info(binary, query, names);
  if (query.accepts_symbols) add_from_symbols(binary.symbols(), query, names);
  mark_entries(binary.symbols(), query.accepts_symbols);
  if (query.includes_aliases) add_aliases(binary, query.threads, names);
}

const FunctionPart* FunctionTable::part_at(ElfAddress address) const {
  const auto after = std::ranges::upper_bound(parts_, address, {}, start_of);
  return after != parts_.begin() && after[-1].span.contains(address) ? &after[-1] : nullptr;
}

void FunctionTable::add_from_debug_info(const Binary& binary, const FunctionQuery& query,
                                        NameTable& names) {
  // Where several functions were folded into one, the first in the file wins.
  std::map<std::pair<ElfAddress, size_t>, FunctionPart> by_start_and_unit;
  dwarf::read_functions(binary, query, [&](const dwarf::UnitFunctions& unit) {
    if (!unit.missing_split_file.empty()) missing_split_files_.push_back(unit.missing_split_file);
    for (const dwarf::Subprogram& subprogram : unit.subprograms) {
      for (const AddressSpan span : subprogram.scopes.front().spans) {
        by_start_and_unit.try_emplace({span.begin, unit.unit_index},
                                      make_part(subprogram, span, unit, names));
      }
    }
  });
  std::ranges::sort(missing_split_files_);
  for (auto& [key, part] : by_start_and_unit) {
    if (parts_.empty() || parts_.back().span.end <= key.first) parts_.push_back(std::move(part));
  }
}

void FunctionTable::add_from_symbols(const SymbolTable& symbols, const FunctionQuery& query,
                                     NameTable& names) {
  std::vector<FunctionPart> added;
  const auto cover = [&](ElfAddress address) {
    if ((!added.empty() && added.back().span.contains(address)) || part_at(address)) return;
    const Symbol* symbol = symbols.function_at(address);
    if (symbol == nullptr || part_at(symbol->span.begin) != nullptr) return;
    added.push_back({.span = symbol->span,
                     .function = names.intern(source_function_name(symbol->name)),
                     .is_entry = true});
  };
  if (query.addresses) {
    std::ranges::for_each(*query.addresses, cover);
  } else {
    for (const Symbol& symbol : symbols.all()) cover(symbol.span.begin);
  }
  std::ranges::move(added, std::back_inserter(parts_));
  std::ranges::sort(parts_, {}, start_of);
}

void FunctionTable::mark_entries(const SymbolTable& symbols, bool trusts_symbols) {
  HashMap<Name, unsigned> part_counts;
  for (const FunctionPart& part : parts_) ++part_counts[part.function];
  for (FunctionPart& part : parts_) {
    part.is_entry |= part_counts[part.function] == 1;
    for (const Symbol& symbol : symbols.starting_in(part.span)) {
      part.is_renamed |= trusts_symbols && symbol.is_function() && !part.scopes.empty() &&
                         source_function_name(symbol.name) != part.function->text;
      part.is_entry |= part.is_renamed || profile_name(symbol.name) == part.function->text;
    }
  }
}

void FunctionTable::add_aliases(const Binary& binary, unsigned threads, NameTable& names) {
  HashMap<std::string_view, AddressSpan> spans_by_name;
  HashMap<std::string_view, size_t> indexes;
  for (const FunctionPart& part : parts_) {
    const auto symbols = binary.symbols().starting_in({part.span.begin, part.span.begin + 1});
    if (symbols.size() < 2) continue;
    for (const Symbol& symbol : symbols) {
      const std::string_view name = profile_name(symbol.name);
      if (symbol.span != part.span || source_function_name(name) != name ||
          name == part.function->text || are_structor_variants(name, part.function->text) ||
          !spans_by_name.try_emplace(name, part.span).second) {
        continue;
      }
      indexes[name] = aliases_.size();
      aliases_.push_back({.span = part.span, .function = names.intern(name), .is_entry = true});
    }
  }
  if (aliases_.empty() || !binary.features().has_debug_info) return;

  const dwarf::Query query{
      .wants_lines = true, .threads = threads, .spans_by_name = &spans_by_name};
  HashMap<size_t, size_t>
      unit_indexes;  // Units arrive in any order, and the first in the file wins.
  dwarf::read_functions(binary, query, [&](const dwarf::UnitFunctions& unit) {
    for (const dwarf::Subprogram& subprogram : unit.subprograms) {
      const dwarf::Scope& body = subprogram.scopes.front();
      FunctionPart alias = make_part(subprogram, body.spans.front(), unit, names);
      if (alias.lines.empty()) continue;  // A discarded copy of an inline function.
      const size_t index = indexes.at(body.function.name);
      size_t& unit_index = unit_indexes.try_emplace(index, SIZE_MAX).first->second;
      if (unit_index <= unit.unit_index) continue;
      unit_index = unit.unit_index;
      const FunctionPart& part = *part_at(alias.span.begin);
      const bool corresponds = std::ranges::equal(alias.scopes, part.scopes, {},
                                                  &InlineScope::caller, &InlineScope::caller);
      alias.runs = corresponds ? part.runs : std::vector<ScopeRun>();
      alias.is_entry = true;
      aliases_[index] = std::move(alias);
    }
  });
}

}  // namespace forerun
