#include "symbolize/dwarf/subprograms.h"

#include <dwarf.h>

#include <algorithm>
#include <utility>

#include "base/limits.h"

namespace forerun::dwarf {
namespace {

// Real chains have at most three links. The limit ends a damaged, circular one.
constexpr int kLongestOriginChain = 8;

}  // namespace

std::vector<Subprogram> SubprogramReader::list() {
  std::vector<Subprogram> subprograms;
  const EntryReader& entries = unit_.entries();
  for (ByteReader reader = unit_.reader_at(unit_.header().first_entry); !reader.at_end();) {
    const uint64_t offset = reader.position();
    const Abbreviation* layout = entries.begin(reader);
    if (layout == nullptr) continue;
    if (layout->tag != DW_TAG_subprogram || !layout->has_code) {
      entries.skip(reader, *layout);
      continue;
    }
    const Entry entry = entries.read(reader, *layout);
    subprograms.push_back(
        {offset, {Scope{.function = declaration_of(entry), .spans = unit_.spans(entry)}}});
  }
  return subprograms;
}

void SubprogramReader::add_inlined_scopes(Subprogram& subprogram) {
  const EntryReader& entries = unit_.entries();
  ByteReader reader = unit_.reader_at(subprogram.offset);
  std::vector<ScopeId> open;      // For each open entry, the scope that its children are in.
  std::vector<size_t> depths{0};  // Of each scope.
  do {
    const Abbreviation* layout = entries.begin(reader);
    if (layout == nullptr) {
      open.pop_back();
      continue;
    }
    ScopeId scope = open.empty() ? ScopeId{0} : open.back();
    if (layout->tag == DW_TAG_subprogram && !open.empty()) scope = kNoScope;  // A local class's.
    if (layout->tag == DW_TAG_inlined_subroutine && scope != kNoScope) {
      const Entry entry = entries.read(reader, *layout);
      const Value& origin = entry[Field::kOrigin];
      const auto [known, is_new] = by_origin_.try_emplace({origin.form, origin.number});
      if (is_new) known->second = declaration_of(entry);
      const ScopeId caller = std::exchange(scope, next_id<ScopeId>(subprogram.scopes));
      depths.push_back(depths[index_of(caller)] + 1);
      if (depths.back() > kDeepestInlining) reader.fail_at("nests inlined functions too deeply");
      subprogram.scopes.push_back(
          {known->second, caller, static_cast<uint32_t>(entry[Field::kCallLine].number),
           static_cast<uint32_t>(entry[Field::kDiscriminator].number), unit_.spans(entry),
           static_cast<uint32_t>(entry[Field::kCallFile].number),
           static_cast<uint32_t>(entry[Field::kCallColumn].number)});
    } else {
      entries.skip(reader, *layout);
    }
    if (layout->has_children) open.push_back(scope);
  } while (!open.empty());
}

Declaration SubprogramReader::declaration_of(Entry entry) const {
  std::string_view linkage_name;
  std::string_view name;
  Value line;
  const Unit* unit = &unit_;
  bool is_in_supplement = false;
  for (int link = 0; link < kLongestOriginChain; ++link) {
    if (linkage_name.empty()) linkage_name = unit->string(entry[Field::kLinkageName]);
    if (linkage_name.empty() && name.empty()) name = unit->string(entry[Field::kName]);
    if (!line) line = entry[Field::kDeclarationLine];
    const std::optional<uint64_t> origin = unit->reference(entry[Field::kOrigin]);
    if (!origin || (line && !linkage_name.empty())) break;
    is_in_supplement |= entry[Field::kOrigin].form == DW_FORM_GNU_ref_alt;
    unit = unit_holding(*origin, is_in_supplement);
    if (unit == nullptr) break;
    ByteReader reader = unit->reader_at(*origin);
    const Abbreviation* layout = unit->entries().begin(reader);
    if (layout == nullptr) break;
    entry = unit->entries().read(reader, *layout);
  }
  return {linkage_name.empty() ? name : linkage_name, static_cast<uint32_t>(line.number)};
}

const Unit* SubprogramReader::unit_holding(uint64_t offset, bool is_in_supplement) const {
  if (!is_in_supplement && unit_.header().offset <= offset && offset < unit_.header().end)
    return &unit_;
  const std::deque<Unit>& units = is_in_supplement ? supplement_ : neighbours_;
  const auto found = std::ranges::upper_bound(units, offset, {},
                                              [](const Unit& unit) { return unit.header().end; });
  return found != units.end() ? &*found : nullptr;
}

}  // namespace forerun::dwarf
