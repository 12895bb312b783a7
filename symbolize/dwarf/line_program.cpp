#include "symbolize/dwarf/line_program.h"

#include <dwarf.h>

#include <vector>

#include "symbolize/dwarf/encoding.h"

namespace forerun::dwarf {
namespace {

struct ProgramHeader {
  uint64_t end = 0;
  int8_t line_base = 0;
  uint8_t line_range = 0;
  uint8_t first_special_opcode = 0;
  Bytes operand_counts;
};

// Leaves `reader` at the first opcode. Profiles name no files, so their tables are skipped.
ProgramHeader read_header(ByteReader& reader) {
  const auto [end, offset_size] = read_unit_length(reader);
  const auto version = reader.fixed<uint16_t>();
  if (version >= 5) reader.bytes(2);  // Address and segment sizes.
  ByteReader fields(reader.bytes(read_unsigned(reader, offset_size)), "a line program's header");
  fields.bytes(version >= 4 ? 3 : 2);  // Instruction sizes, which are 1 here, and default_is_stmt.
  ProgramHeader header{end, fields.fixed<int8_t>(), fields.fixed<uint8_t>(),
                       fields.fixed<uint8_t>()};
  if (header.line_range == 0) reader.fail_at("has a line range of zero");
  header.operand_counts = fields.bytes(header.first_special_opcode - 1);
  return header;
}

}  // namespace

void for_each_line_sequence(Bytes section, uint64_t offset,
                            const std::function<void(std::span<const LineRow>)>& visit) {
  ByteReader reader = reader_at(section, offset, ".debug_line");
  const ProgramHeader header = read_header(reader);
  std::vector<LineRow> rows;
  LineRow row{.line = 1};
  const auto emit = [&] {
    if (!rows.empty() && row.address < rows.back().address) rows.clear();  // A wrapped tombstone.
    rows.push_back(row);
    row.discriminator = 0;
  };
  const auto run_extended = [&](ByteReader operands) {
    const auto opcode = operands.fixed<uint8_t>();
    if (opcode == DW_LNE_set_address) row.address = operands.fixed<ElfAddress>();
    if (opcode == DW_LNE_set_discriminator) row.discriminator = operands.uleb();
    if (opcode != DW_LNE_end_sequence) return;
    emit();
    visit(rows);
    rows.clear();
    row = {.line = 1};
  };
  while (reader.position() < header.end) {
    const auto opcode = reader.fixed<uint8_t>();
    if (opcode >= header.first_special_opcode) {
      const unsigned step = opcode - header.first_special_opcode;
      row.address.value += step / header.line_range;
      row.line += header.line_base + step % header.line_range;
      emit();
      continue;
    }
    switch (opcode) {
        // clang-format off
      case 0: run_extended({reader.bytes(reader.uleb()), "a line program's opcode"}); break;
      case DW_LNS_copy: emit(); break;
      case DW_LNS_set_file: row.file = reader.uleb(); break;
      case DW_LNS_set_column: row.column = reader.uleb(); break;
      case DW_LNS_advance_line: row.line += reader.sleb(); break;
      case DW_LNS_advance_pc: row.address.value += reader.uleb(); break;
      case DW_LNS_fixed_advance_pc: row.address.value += reader.fixed<uint16_t>(); break;
        // clang-format on
      case DW_LNS_const_add_pc:
        row.address.value += (255 - header.first_special_opcode) / header.line_range;
        break;
      default:
        for (unsigned left = header.operand_counts[opcode - 1]; left > 0; --left) reader.uleb();
    }
  }
}

}  // namespace forerun::dwarf
