#include "symbolize/dwarf/split_file.h"

#include <dwarf.h>

namespace forerun::dwarf {
namespace {

constexpr std::string_view kIndex = ".debug_cu_index";

Bytes Sections::* section_in_column(uint32_t kind, uint16_t index_version) {
  if (kind == DW_SECT_INFO) return &Sections::info;
  if (kind == DW_SECT_ABBREV) return &Sections::abbreviations;
  if (kind == DW_SECT_STR_OFFSETS) return &Sections::string_offsets;
  if (kind == DW_SECT_RNGLISTS && index_version == 5) return &Sections::range_lists;
  return nullptr;
}

}  // namespace

SplitFile::SplitFile(const std::filesystem::path& path) : file_(path) {
  Sections sections{.abbreviations = reader_.read(".debug_abbrev.dwo"),
                    .strings = reader_.read(".debug_str.dwo"),
                    .string_offsets = reader_.read(".debug_str_offsets.dwo"),
                    .range_lists = reader_.read(".debug_rnglists.dwo")};
  const Bytes index = reader_.read(kIndex);
  // Each type unit of a .dwo file may have a section of this name to itself.
  for (const ElfSection& section : file_.sections()) {
    if (section.name != ".debug_info.dwo") continue;
    sections.info = reader_.read(section);
    if (index.empty()) {
      unindexed_.push_back(sections);
    } else {
      read_package_index(index, sections);
    }
  }
}

std::unique_ptr<Unit> SplitFile::unit_for(const Unit& skeleton) const {
  const auto indexed = by_split_id_.find(skeleton.split_id());
  for (const Sections& sections : indexed != by_split_id_.end()
                                      ? std::span<const Sections>(&indexed->second, 1)
                                      : std::span<const Sections>(unindexed_)) {
    for (const UnitHeader& header : read_unit_headers(sections.info)) {
      auto unit = std::make_unique<Unit>(sections, header, &skeleton);
      if (unit->split_id() == skeleton.split_id()) return unit;
    }
  }
  return nullptr;
}

// The index is a hash table from ids to rows, then each row's offset and size in each section.
void SplitFile::read_package_index(Bytes index, const Sections& whole) {
  ByteReader reader(index, kIndex);
  const uint16_t version = reader.fixed<uint32_t>();
  const uint64_t columns = reader.fixed<uint32_t>();
  const uint64_t rows = reader.fixed<uint32_t>();
  const uint64_t slots = reader.fixed<uint32_t>();
  ByteReader ids(reader.bytes(8 * slots), kIndex);
  ByteReader row_numbers(reader.bytes(4 * slots), kIndex);
  const Bytes kinds = reader.bytes(4 * columns);
  const Bytes offsets = reader.bytes(4 * columns * rows);
  const Bytes sizes = reader.bytes(4 * columns * rows);
  const auto cell = [columns](Bytes table, uint64_t row, uint64_t column) {
    return reader_at(table, 4 * (row * columns + column), kIndex).fixed<uint32_t>();
  };
  while (!ids.at_end()) {
    const auto id = ids.fixed<uint64_t>();
    const auto row = row_numbers.fixed<uint32_t>();
    if (row == 0) continue;
    Sections& sections = by_split_id_[id] = whole;
    for (uint64_t column = 0; column < columns; ++column) {
      if (const auto section = section_in_column(cell(kinds, 0, column), version)) {
        sections.*section = reader_at(whole.*section, cell(offsets, row - 1, column), file_.name())
                                .bytes(cell(sizes, row - 1, column));
      }
    }
  }
}

}  // namespace forerun::dwarf
