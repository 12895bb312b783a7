#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/hash_map.h"
#include "base/ids.h"
#include "symbolize/dwarf/encoding.h"

namespace forerun::dwarf {

// The attributes that are kept when an entry is read.
enum class Field : uint8_t {
  kName,
  kLinkageName,
  kOrigin,  // The abstract origin or the specification.
  kDeclarationLine,
  kCallLine,
  kCallFile,
  kCallColumn,
  kDiscriminator,
  kLowPc,
  kHighPc,
  kRanges,
  kLineProgram,
  kFolder,
  kSplitName,
  kSplitId,
  kAddressBase,
  kStringBase,
  kRangeListBase,
  kSplitRangeBase,
  kIgnored,
};

struct Value {
  uint16_t form = 0;
  uint64_t number = 0;  // For an inline string, where it starts.

  explicit operator bool() const { return form != 0; }
};

// A debugging information entry.
struct Entry {
  std::array<Value, index_of(Field::kIgnored) + 1> values;

  const Value& operator[](Field field) const { return values[index_of(field)]; }
};

// The layout that a group of entries shares.
struct Abbreviation {
  struct Attribute {
    Field field;
    uint16_t form;
    int64_t implicit_value;
  };

  uint16_t tag = 0;
  bool has_children = false;
  bool has_code = false;
  int fixed_size = 0;  // Negative if entries differ in size.
  std::vector<Attribute> attributes;
};

// The sizes of the forms that depend on a unit's header.
struct FormSizes {
  uint8_t offset = 4;
  uint8_t reference_address = 4;  // DW_FORM_ref_addr, which DWARF 2 stores as an address.

  static FormSizes for_unit(uint16_t version, uint8_t offset_size) {
    return {offset_size, version == 2 ? uint8_t{kAddressSize} : offset_size};
  }
};

// Reads the entries of one unit.
class EntryReader {
 public:
  EntryReader() = default;
  // Stops at the abbreviation `last_code`, if given, for a caller that needs only that one.
  EntryReader(ByteReader abbreviations, FormSizes sizes, uint64_t last_code = 0);

  // Starts an entry, which read() or skip() must finish. Null ends a list of siblings.
  const Abbreviation* begin(ByteReader& reader) const;
  Entry read(ByteReader& reader, const Abbreviation& abbreviation) const;
  void skip(ByteReader& reader, const Abbreviation& abbreviation) const;

 private:
  Value read_value(ByteReader& reader, uint16_t form) const;

  HashMap<uint64_t, Abbreviation> abbreviations_;
  FormSizes sizes_;
};

}  // namespace forerun::dwarf
