#include "symbolize/dwarf/unit.h"

#include <dwarf.h>

namespace forerun::dwarf {
namespace {

constexpr std::string_view kInfo = ".debug_info";

bool is_address(uint16_t form) {
  return form == DW_FORM_addr || form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
         (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

}  // namespace

std::vector<UnitHeader> read_unit_headers(Bytes info) {
  std::vector<UnitHeader> headers;
  for (uint64_t offset = 0; offset < info.size();) {
    ByteReader reader = reader_at(info, offset, kInfo);
    const auto [end, offset_size] = read_unit_length(reader);
    UnitHeader header{.offset = offset, .end = end, .offset_size = offset_size};
    offset = end;
    header.version = reader.fixed<uint16_t>();
    if (header.version < 2 || header.version > 5) continue;
    const uint8_t type = header.version == 5 ? reader.fixed<uint8_t>() : uint8_t{DW_UT_compile};
    if (header.version == 5) reader.bytes(1);  // The address size, before or after.
    header.abbreviations = read_unsigned(reader, offset_size);
    if (header.version < 5) reader.bytes(1);
    if (type == DW_UT_skeleton || type == DW_UT_split_compile) {
      header.split_id = reader.fixed<uint64_t>();
    }
    header.first_entry = reader.position();
    if (type != DW_UT_type && type != DW_UT_split_type) headers.push_back(header);
  }
  return headers;
}

Unit::Unit(const Sections& sections, const UnitHeader& header, const Unit* skeleton)
    : sections_(sections), header_(header) {
  sections_.info = sections.info.first(header.end);
  ByteReader reader = reader_at(header.first_entry);
  const EntryReader first_entries = read_abbreviations(ByteReader(reader).uleb());
  if (const Abbreviation* layout = first_entries.begin(reader)) {
    root_ = first_entries.read(reader, *layout);
  }
  if (skeleton == nullptr) {
    address_base_ = root_[Field::kAddressBase].number;
    string_base_ = root_[Field::kStringBase].number;
    range_base_ = root_[Field::kRangeListBase].number;
    if (root_[Field::kLowPc]) base_address_ = address(root_[Field::kLowPc]);
    return;
  }
  sections_.addresses = skeleton->sections_.addresses;
  sections_.ranges = skeleton->sections_.ranges;
  address_base_ = skeleton->address_base_;
  base_address_ = skeleton->base_address_;
  if (header.version == 5) {
    // A split unit's tables start right after their headers.
    string_base_ = 2 * header.offset_size;
    range_base_ = 2 * header.offset_size + 4;
  } else {
    range_base_ = skeleton->root_[Field::kSplitRangeBase].number;
  }
}

uint64_t Unit::split_id() const {
  return header_.version == 5 ? header_.split_id : root_[Field::kSplitId].number;
}

const EntryReader& Unit::entries() const {
  std::call_once(entries_once_, [this] { entries_ = read_abbreviations(0); });
  return entries_;
}

ByteReader Unit::reader_at(uint64_t offset) const {
  return dwarf::reader_at(sections_.info, offset, kInfo);
}

std::string_view Unit::string(const Value& value) const {
  uint64_t offset = value.number;
  switch (value.form) {
    case DW_FORM_string:
      return reader_at(offset).c_string();
    case DW_FORM_line_strp:
      return dwarf::reader_at(sections_.line_strings, offset, ".debug_line_str").c_string();
    case DW_FORM_GNU_strp_alt:
      return dwarf::reader_at(sections_.supplement_strings, offset, ".debug_str").c_string();
    case DW_FORM_strx:
    case DW_FORM_strx1:
    case DW_FORM_strx2:
    case DW_FORM_strx3:
    case DW_FORM_strx4:
    case DW_FORM_GNU_str_index: {
      ByteReader slot =
          dwarf::reader_at(sections_.string_offsets,
                           string_base_ + value.number * header_.offset_size, ".debug_str_offsets");
      offset = read_unsigned(slot, header_.offset_size);
      [[fallthrough]];
    }
    case DW_FORM_strp:
      return dwarf::reader_at(sections_.strings, offset, ".debug_str").c_string();
    default:
      return {};
  }
}

std::optional<uint64_t> Unit::reference(const Value& value) const {
  if (value.form == DW_FORM_ref_addr || value.form == DW_FORM_GNU_ref_alt) return value.number;
  if (value.form < DW_FORM_ref1 || value.form > DW_FORM_ref_udata) return std::nullopt;
  return header_.offset + value.number;
}

std::vector<AddressSpan> Unit::spans(const Entry& entry) const {
  if (const Value& ranges = entry[Field::kRanges]) {
    return header_.version == 5 ? read_range_list(ranges)
                                : read_ranges(range_base_ + ranges.number);
  }
  const Value& high = entry[Field::kHighPc];
  if (!entry[Field::kLowPc] || !high) return {};
  const ElfAddress begin = address(entry[Field::kLowPc]);
  return {{begin, is_address(high.form) ? address(high) : begin + high.number}};
}

EntryReader Unit::read_abbreviations(uint64_t last_code) const {
  return {dwarf::reader_at(sections_.abbreviations, header_.abbreviations, ".debug_abbrev"),
          FormSizes::for_unit(header_.version, header_.offset_size), last_code};
}

ElfAddress Unit::address(const Value& value) const {
  return value.form == DW_FORM_addr ? ElfAddress{value.number} : indexed_address(value.number);
}

ElfAddress Unit::indexed_address(uint64_t index) const {
  return dwarf::reader_at(sections_.addresses, address_base_ + index * kAddressSize, ".debug_addr")
      .fixed<ElfAddress>();
}

std::vector<AddressSpan> Unit::read_ranges(uint64_t offset) const {
  std::vector<AddressSpan> spans;
  ElfAddress base = base_address_;
  for (ByteReader reader = dwarf::reader_at(sections_.ranges, offset, ".debug_ranges");;) {
    const auto begin = reader.fixed<uint64_t>();
    const auto end = reader.fixed<uint64_t>();
    if (begin == 0 && end == 0) return spans;
    if (begin == UINT64_MAX) {
      base = {end};
    } else {
      spans.push_back({base + begin, base + end});
    }
  }
}

std::vector<AddressSpan> Unit::read_range_list(const Value& value) const {
  const auto list_at = [this](uint64_t offset) {
    return dwarf::reader_at(sections_.range_lists, offset, ".debug_rnglists");
  };
  uint64_t offset = value.number;
  if (value.form == DW_FORM_rnglistx) {
    ByteReader slot = list_at(range_base_ + value.number * header_.offset_size);
    offset = range_base_ + read_unsigned(slot, header_.offset_size);
  }
  std::vector<AddressSpan> spans;
  ElfAddress base = base_address_;
  ByteReader reader = list_at(offset);
  const auto indexed = [&] { return indexed_address(reader.uleb()); };
  const auto direct = [&] { return reader.fixed<ElfAddress>(); };
  const auto with_length = [&](ElfAddress at) { return AddressSpan{at, at + reader.uleb()}; };
  while (true) {
    switch (reader.fixed<uint8_t>()) {
        // clang-format off
      case DW_RLE_end_of_list: return spans;
      case DW_RLE_base_addressx: base = indexed(); break;
      case DW_RLE_base_address: base = direct(); break;
      case DW_RLE_startx_endx: spans.push_back({indexed(), indexed()}); break;
      case DW_RLE_start_end: spans.push_back({direct(), direct()}); break;
      case DW_RLE_startx_length: spans.push_back(with_length(indexed())); break;
      case DW_RLE_start_length: spans.push_back(with_length(direct())); break;
      case DW_RLE_offset_pair: spans.push_back({base + reader.uleb(), base + reader.uleb()}); break;
      default: reader.fail_at("has an unknown kind of range");
        // clang-format on
    }
  }
}

}  // namespace forerun::dwarf
