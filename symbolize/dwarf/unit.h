#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "base/address.h"
#include "symbolize/dwarf/entry.h"

namespace forerun::dwarf {

struct Sections {
  Bytes info;
  Bytes abbreviations;
  Bytes strings;
  Bytes line_strings;
  Bytes string_offsets;
  Bytes addresses;
  Bytes ranges;       // DWARF 4.
  Bytes range_lists;  // DWARF 5.
  Bytes supplement_strings;
};

struct UnitHeader {
  uint64_t offset = 0;
  uint64_t first_entry = 0;
  uint64_t end = 0;
  uint64_t abbreviations = 0;
  uint64_t split_id = 0;
  uint16_t version = 0;
  uint8_t offset_size = 4;
};

// The headers in a .debug_info section, without those of type units.
std::vector<UnitHeader> read_unit_headers(Bytes info);

// A compilation unit: it gives meaning to the values of its entries. Thread-safe.
class Unit {
 public:
  // A unit from a .dwo or .dwp file takes its addresses from `skeleton`.
  Unit(const Sections& sections, const UnitHeader& header, const Unit* skeleton = nullptr);

  const UnitHeader& header() const { return header_; }
  Bytes bytes() const { return sections_.info.subspan(header_.offset); }
  const Entry& root() const { return root_; }
  uint64_t split_id() const;

  const EntryReader& entries() const;
  // A reader that ends with the unit.
  ByteReader reader_at(uint64_t offset) const;

  std::string_view string(const Value& value) const;
  // The offset in .debug_info that `value` refers to. For DW_FORM_GNU_ref_alt, in the supplement's.
  std::optional<uint64_t> reference(const Value& value) const;
  std::vector<AddressSpan> spans(const Entry& entry) const;

 private:
  EntryReader read_abbreviations(uint64_t last_code) const;
  ElfAddress address(const Value& value) const;
  ElfAddress indexed_address(uint64_t index) const;
  std::vector<AddressSpan> read_ranges(uint64_t offset) const;
  std::vector<AddressSpan> read_range_list(const Value& value) const;

  Sections sections_;
  UnitHeader header_;
  Entry root_;
  ElfAddress base_address_;
  uint64_t address_base_ = 0;
  uint64_t string_base_ = 0;
  uint64_t range_base_ = 0;

  // Most units are never read past their root.
  mutable std::once_flag entries_once_;
  mutable EntryReader entries_;
};

}  // namespace forerun::dwarf
