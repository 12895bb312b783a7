#include "symbolize/dwarf/entry.h"

#include <dwarf.h>

namespace forerun::dwarf {
namespace {

constexpr uint64_t kDiscriminatorAttribute = 0x2136;  // DW_AT_GNU_discriminator.
constexpr int kVariableSize = -1;

Field field_of(uint64_t attribute) {
  switch (attribute) {
      // clang-format off
    case DW_AT_name: return Field::kName;
    case DW_AT_linkage_name: case DW_AT_MIPS_linkage_name: return Field::kLinkageName;
    case DW_AT_abstract_origin: case DW_AT_specification: return Field::kOrigin;
    case DW_AT_decl_line: return Field::kDeclarationLine;
    case DW_AT_call_line: return Field::kCallLine;
    case DW_AT_call_column: return Field::kCallColumn;
    case DW_AT_call_file: return Field::kCallFile;
    case kDiscriminatorAttribute: return Field::kDiscriminator;
    case DW_AT_low_pc: return Field::kLowPc;
    case DW_AT_high_pc: return Field::kHighPc;
    case DW_AT_ranges: return Field::kRanges;
    case DW_AT_stmt_list: return Field::kLineProgram;
    case DW_AT_comp_dir: return Field::kFolder;
    case DW_AT_dwo_name: case DW_AT_GNU_dwo_name: return Field::kSplitName;
    case DW_AT_GNU_dwo_id: return Field::kSplitId;
    case DW_AT_addr_base: case DW_AT_GNU_addr_base: return Field::kAddressBase;
    case DW_AT_str_offsets_base: return Field::kStringBase;
    case DW_AT_rnglists_base: return Field::kRangeListBase;
    case DW_AT_GNU_ranges_base: return Field::kSplitRangeBase;
    default: return Field::kIgnored;
      // clang-format on
  }
}

int size_of(uint16_t form, FormSizes sizes) {
  switch (form) {
      // clang-format off
    case DW_FORM_flag_present: case DW_FORM_implicit_const:
      return 0;
    case DW_FORM_data1: case DW_FORM_ref1: case DW_FORM_strx1: case DW_FORM_addrx1:
    case DW_FORM_flag:
      return 1;
    case DW_FORM_data2: case DW_FORM_ref2: case DW_FORM_strx2: case DW_FORM_addrx2:
      return 2;
    case DW_FORM_strx3: case DW_FORM_addrx3:
      return 3;
    case DW_FORM_data4: case DW_FORM_ref4: case DW_FORM_strx4: case DW_FORM_addrx4:
    case DW_FORM_ref_sup4:
      return 4;
    case DW_FORM_data8: case DW_FORM_ref8: case DW_FORM_ref_sig8: case DW_FORM_ref_sup8:
    case DW_FORM_addr:
      return 8;
    case DW_FORM_strp: case DW_FORM_line_strp: case DW_FORM_sec_offset:
    case DW_FORM_strp_sup: case DW_FORM_GNU_ref_alt: case DW_FORM_GNU_strp_alt:
      return sizes.offset;
    case DW_FORM_ref_addr:
      return sizes.reference_address;
    default:
      return kVariableSize;
      // clang-format on
  }
}

}  // namespace

EntryReader::EntryReader(ByteReader abbreviations, FormSizes sizes, uint64_t last_code)
    : sizes_(sizes) {
  while (const uint64_t code = abbreviations.uleb()) {
    Abbreviation& layout = abbreviations_[code];
    layout.tag = abbreviations.uleb();
    layout.has_children = abbreviations.fixed<uint8_t>() != 0;
    while (true) {
      const uint64_t attribute = abbreviations.uleb();
      const uint16_t form = abbreviations.uleb();
      if (attribute == 0 && form == 0) break;
      layout.attributes.push_back(
          {field_of(attribute), form, form == DW_FORM_implicit_const ? abbreviations.sleb() : 0});
      layout.has_code |= attribute == DW_AT_low_pc || attribute == DW_AT_ranges;
      const int size = size_of(form, sizes);
      layout.fixed_size =
          size < 0 || layout.fixed_size < 0 ? kVariableSize : layout.fixed_size + size;
    }
    if (code == last_code) break;
  }
}

const Abbreviation* EntryReader::begin(ByteReader& reader) const {
  const uint64_t code = reader.uleb();
  if (code == 0) return nullptr;
  const auto found = abbreviations_.find(code);
  if (found == abbreviations_.end()) reader.fail_at("uses an undefined abbreviation");
  return &found->second;
}

Entry EntryReader::read(ByteReader& reader, const Abbreviation& abbreviation) const {
  Entry entry;
  for (const auto& [field, form, implicit_value] : abbreviation.attributes) {
    Value& value = entry.values[index_of(field)];
    value = read_value(reader, form);
    value.number += implicit_value;
  }
  return entry;
}

void EntryReader::skip(ByteReader& reader, const Abbreviation& abbreviation) const {
  if (abbreviation.fixed_size >= 0) {
    reader.bytes(abbreviation.fixed_size);
    return;
  }
  for (const auto& attribute : abbreviation.attributes) read_value(reader, attribute.form);
}

Value EntryReader::read_value(ByteReader& reader, uint16_t form) const {
  while (form == DW_FORM_indirect) form = reader.uleb();
  if (const int size = size_of(form, sizes_); size >= 0) {
    return {form, read_unsigned(reader, size)};
  }
  const uint64_t start = reader.position();
  switch (form) {
      // clang-format off
    case DW_FORM_udata: case DW_FORM_ref_udata: case DW_FORM_strx: case DW_FORM_addrx:
    case DW_FORM_loclistx: case DW_FORM_rnglistx: case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
      return {form, reader.uleb()};
    case DW_FORM_sdata: return {form, static_cast<uint64_t>(reader.sleb())};
    case DW_FORM_string: reader.c_string(); break;
    case DW_FORM_data16: reader.bytes(16); break;
    case DW_FORM_block1: reader.bytes(reader.fixed<uint8_t>()); break;
    case DW_FORM_block2: reader.bytes(reader.fixed<uint16_t>()); break;
    case DW_FORM_block4: reader.bytes(reader.fixed<uint32_t>()); break;
    case DW_FORM_block: case DW_FORM_exprloc: reader.bytes(reader.uleb()); break;
    default: reader.fail_at("uses an unknown attribute form");
      // clang-format on
  }
  return {form, start};
}

}  // namespace forerun::dwarf
