#include "unwind/call_frame_table.h"

#include <dwarf.h>

#include <algorithm>

#include "base/error.h"
#include "base/hash_map.h"
#include "unwind/x86/cfi_program.h"

namespace forerun {
namespace {

// Reads within a FrameSection or .eh_frame_hdr, where pointers may be relative to their own place.
class FrameReader : public ByteReader {
 public:
  FrameReader(Bytes bytes, ElfAddress address, uint64_t start,
              FrameSection section = FrameSection::kEhFrame)
      : ByteReader(bytes, "call frame information"), address_(address), section_(section) {
    this->bytes(start);
  }

  uint64_t number(uint8_t encoding) {
    switch (encoding & 0x0f) {
      case DW_EH_PE_uleb128:
        return uleb();
      case DW_EH_PE_sleb128:
        return sleb();
      case DW_EH_PE_udata2:
        return fixed<uint16_t>();
      case DW_EH_PE_sdata2:
        return fixed<int16_t>();
      case DW_EH_PE_udata4:
        return fixed<uint32_t>();
      case DW_EH_PE_sdata4:
        return fixed<int32_t>();
      default:
        return fixed<uint64_t>();
    }
  }

  ElfAddress pointer(uint8_t encoding) {
    const ElfAddress base =
        (encoding & 0x70) == DW_EH_PE_pcrel ? address_ + position() : ElfAddress{};
    return base + number(encoding);
  }

  // Reads an entry's length. Returns where the entry ends.
  uint64_t begin_entry() {
    uint64_t length = fixed<uint32_t>();
    is_dwarf64_ = length == UINT32_MAX;
    if (is_dwarf64_) length = fixed<uint64_t>();
    if (length > remaining()) fail_at("has an overlong entry");
    return position() + length;
  }

  // The offset of the common entry that the one being read refers to, unless it is one itself.
  std::optional<uint64_t> read_common_offset() {
    if (section_ == FrameSection::kDebugFrame) {
      const uint64_t offset = is_dwarf64_ ? fixed<uint64_t>() : fixed<uint32_t>();
      if (offset == (is_dwarf64_ ? UINT64_MAX : UINT32_MAX)) return std::nullopt;
      return offset;
    }
    const uint64_t start = position();
    const auto distance = fixed<uint32_t>();
    return distance != 0 ? std::optional(start - distance) : std::nullopt;
  }

  Bytes rest_until(uint64_t end) { return bytes(end - position()); }

 private:
  ElfAddress address_;
  FrameSection section_;
  bool is_dwarf64_ = false;
};

struct CommonEntry {
  CfiConventions conventions;
  uint8_t pointer_encoding = DW_EH_PE_absptr;
  bool has_augmentation = false;
  Bytes program;
};

CommonEntry read_common_entry(FrameReader reader) {
  const uint64_t end = reader.begin_entry();
  if (reader.read_common_offset()) reader.fail_at("refers to no common entry");
  const auto version = reader.fixed<uint8_t>();
  const std::string_view augmentation = reader.c_string();
  if (version >= 4) reader.bytes(2);  // The sizes of an address and of a segment selector.
  CommonEntry entry;
  entry.conventions.code_alignment = reader.uleb();
  entry.conventions.data_alignment = reader.sleb();
  version == 1 ? reader.fixed<uint8_t>() : reader.uleb();  // The return address's column.
  entry.has_augmentation = augmentation.starts_with('z');
  if (entry.has_augmentation) {
    const uint64_t size = reader.uleb();
    const uint64_t augmentation_end = reader.position() + size;
    for (const char letter : augmentation) {
      if (letter == 'R') entry.pointer_encoding = reader.fixed<uint8_t>();
      if (letter == 'L') reader.fixed<uint8_t>();
      if (letter == 'P') reader.number(reader.fixed<uint8_t>());
      if (letter == 'S') entry.conventions.is_signal_frame = true;
    }
    reader.rest_until(augmentation_end);
  }
  entry.program = reader.rest_until(end);
  return entry;
}

AddressSpan read_span(FrameReader& reader, uint8_t encoding) {
  const ElfAddress begin = reader.pointer(encoding);
  return {begin, begin + reader.number(encoding)};
}

// In the one encoding that linkers write.
struct SearchRow {
  int32_t begin;
  int32_t entry;
};

SearchRow row_at(Bytes table, uint32_t index) {
  return ByteReader(table.subspan(index * sizeof(SearchRow)), ".eh_frame_hdr").fixed<SearchRow>();
}

}  // namespace

CallFrameTable::CallFrameTable(Bytes eh_frame, ElfAddress address, const Header& header)
    : bytes_(eh_frame), address_(address) {
  use_search_table(header);
  if (size() == 0) index_entries();
}

CallFrameTable CallFrameTable::index_debug_frame(Bytes debug_frame) {
  CallFrameTable table;
  table.section_ = FrameSection::kDebugFrame;
  table.bytes_ = debug_frame;
  table.index_entries();
  // Linkers leave the entries of discarded functions in place, at address 0.
  std::erase_if(table.functions_,
                [](const Function& function) { return function.span.begin.value == 0; });
  return table;
}

void CallFrameTable::use_search_table(const Header& header) {
  constexpr uint8_t kUsualStart[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                     DW_EH_PE_datarel | DW_EH_PE_sdata4};
  constexpr size_t kCountOffset = 8;
  if (header.bytes.size() < kCountOffset + sizeof(uint32_t) ||
      !std::ranges::equal(header.bytes.first(sizeof kUsualStart), kUsualStart) ||
      locate(header) != address_) {
    return;
  }
  FrameReader reader(header.bytes, header.address, kCountOffset);
  const uint64_t table_bytes = reader.fixed<uint32_t>() * sizeof(SearchRow);
  if (table_bytes <= reader.remaining())
    search_table_ = {reader.bytes(table_bytes), header.address};
}

void CallFrameTable::index_entries() {
  HashMap<uint64_t, uint8_t> encodings;
  for (uint64_t start = 0, end = 0; start + 8 <= bytes_.size(); start = end) {
    try {
      FrameReader reader(bytes_, address_, start, section_);
      end = reader.begin_entry();
      if (end == reader.position()) break;
      const std::optional<uint64_t> common = reader.read_common_offset();
      if (!common) continue;
      if (!encodings.contains(*common)) {
        encodings.emplace(
            *common, read_common_entry({bytes_, address_, *common, section_}).pointer_encoding);
      }
      const AddressSpan span = read_span(reader, encodings.at(*common));
      if (span.begin < span.end) functions_.push_back({span, static_cast<uint32_t>(start)});
    } catch (const Error&) {
      if (end == start) break;  // Without its length, the next entry cannot be found.
    }
  }
  std::ranges::sort(functions_, {}, &Function::span);
}

ElfAddress CallFrameTable::locate(const Header& header) {
  const auto encoding = FrameReader(header.bytes, header.address, 1).fixed<uint8_t>();
  return FrameReader(header.bytes, header.address, 4).pointer(encoding);
}

uint32_t CallFrameTable::size() const {
  return functions_.size() + search_table_.bytes.size() / sizeof(SearchRow);
}

ElfAddress CallFrameTable::begin_of(uint32_t index) const {
  if (!functions_.empty()) return functions_[index].span.begin;
  return search_table_.address + static_cast<uint64_t>(row_at(search_table_.bytes, index).begin);
}

// The span is empty if the entry is malformed.
CallFrameTable::Function CallFrameTable::read_function(uint32_t index) const {
  if (!functions_.empty()) return functions_[index];
  const ElfAddress begin = begin_of(index);
  const auto entry = static_cast<uint64_t>(row_at(search_table_.bytes, index).entry);
  const auto listed = static_cast<uint32_t>(search_table_.address + entry - address_);
  // A function without code shares its address with the next one, and lld lists only the first.
  constexpr int kMaxEmptyEntries = 16;
  try {
    uint32_t offset = listed;
    for (int skipped = 0; skipped < kMaxEmptyEntries; ++skipped) {
      FrameReader reader(bytes_, address_, offset);
      const uint64_t end = reader.begin_entry();
      if (const std::optional<uint64_t> common = reader.read_common_offset()) {
        const AddressSpan span =
            read_span(reader, read_common_entry({bytes_, address_, *common}).pointer_encoding);
        if (span.begin != begin) break;
        if (span.begin < span.end) return {span, offset};
      }
      offset = end;
    }
  } catch (const Error&) {
    return {{begin, begin}, listed};
  }
  return {{begin, begin}, listed};
}

CallFrameTable::Function CallFrameTable::function_at(uint32_t index) const {
  Function function = read_function(index);
  // Searching needs spans that do not overlap.
  if (index + 1 < size()) function.span.end = std::min(function.span.end, begin_of(index + 1));
  function.span.end = std::max(function.span.end, function.span.begin);
  return function;
}

// Not a library search: a damaged table is not sorted, and this still ends between a function that
// begins by `address` and one that begins after it.
uint32_t CallFrameTable::first_ending_after(ElfAddress address) const {
  uint32_t after = 0;
  for (uint32_t limit = size(); after < limit;) {
    const uint32_t middle = after + (limit - after) / 2;
    if (begin_of(middle) <= address) {
      after = middle + 1;
    } else {
      limit = middle;
    }
  }
  return after > 0 && function_at(after - 1).span.end > address ? after - 1 : after;
}

void CallFrameTable::append_rows(const Function& function, std::span<const ElfAddress> trampolines,
                                 std::vector<UnwindRow>& rows) const {
  const size_t first = rows.size();
  try {
    FrameReader reader(bytes_, address_, function.entry_offset, section_);
    const uint64_t end = reader.begin_entry();
    const CommonEntry common =
        read_common_entry({bytes_, address_, reader.read_common_offset().value_or(0), section_});
    read_span(reader, common.pointer_encoding);
    if (common.has_augmentation) reader.bytes(reader.uleb());
    run_cfi_program(common.conventions, common.program, reader.rest_until(end), function.span,
                    trampolines, rows);
  } catch (const Error&) {
    rows.resize(first);
    rows.push_back({function.span.begin, {}});
  }
}

}  // namespace forerun
