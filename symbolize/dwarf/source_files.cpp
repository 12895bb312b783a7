#include "symbolize/dwarf/source_files.h"

#include <dwarf.h>

#include <filesystem>

namespace forerun::dwarf {
namespace {

namespace fs = std::filesystem;

// A folder or a file.
struct TableEntry {
  std::string_view name;
  uint64_t folder = 0;
  std::string_view md5;
};

struct Tables {
  std::vector<TableEntry> folders;
  std::vector<TableEntry> files;
};

// Numbers start at 1 here, and folder 0 is the compiler's own.
Tables read_version_4_tables(ByteReader& in) {
  Tables tables{{{}}, {{}}};
  for (std::string_view name; !(name = in.c_string()).empty();) tables.folders.push_back({name});
  for (std::string_view name; !(name = in.c_string()).empty();) {
    tables.files.push_back({name, in.uleb()});
    in.uleb();  // Its time and size.
    in.uleb();
  }
  return tables;
}

void read_field(ByteReader& in, uint64_t content, uint16_t form, const Unit& unit,
                uint8_t offset_size, TableEntry& entry) {
  std::string_view text;
  uint64_t number = 0;
  switch (form) {
      // clang-format off
    case DW_FORM_string: text = in.c_string(); break;
    case DW_FORM_strp: case DW_FORM_line_strp:
      text = unit.string({form, read_unsigned(in, offset_size)});
      break;
    case DW_FORM_block: text = in.sized_string(); break;
    case DW_FORM_data16: text = as_text(in.bytes(16)); break;
    case DW_FORM_udata: number = in.uleb(); break;
    case DW_FORM_data1: number = read_unsigned(in, 1); break;
    case DW_FORM_data2: number = read_unsigned(in, 2); break;
    case DW_FORM_data4: number = read_unsigned(in, 4); break;
    case DW_FORM_data8: number = read_unsigned(in, 8); break;
    default: in.fail_at("has an unknown form");
      // clang-format on
  }
  if (content == DW_LNCT_path) entry.name = text;
  if (content == DW_LNCT_directory_index) entry.folder = number;
  if (content == DW_LNCT_MD5) entry.md5 = text;
}

std::vector<TableEntry> read_version_5_table(ByteReader& in, const Unit& unit,
                                             uint8_t offset_size) {
  std::vector<std::pair<uint64_t, uint16_t>> layout(in.fixed<uint8_t>());
  for (auto& [content, form] : layout) {
    content = in.uleb();
    form = in.uleb();
  }
  const uint64_t count = in.uleb();
  if (count > in.remaining()) in.fail_at("is cut short");
  std::vector<TableEntry> entries(count);
  for (TableEntry& entry : entries) {
    for (const auto& [content, form] : layout)
      read_field(in, content, form, unit, offset_size, entry);
  }
  return entries;
}

}  // namespace

std::vector<SourceFile> read_source_files(Bytes line_programs, const Unit& unit) {
  const Value& program = unit.root()[Field::kLineProgram];
  if (!program) return {};
  ByteReader in = reader_at(line_programs, program.number, ".debug_line");
  const uint8_t offset_size = read_unit_length(in).offset_size;
  const auto version = in.fixed<uint16_t>();
  // What running the program needs lies before the tables, and ends with a list of operand counts.
  in.bytes(offset_size + (version >= 5 ? 7 : version == 4 ? 5 : 4));
  in.bytes(in.fixed<uint8_t>() - 1);
  const Tables tables = version >= 5 ? Tables{read_version_5_table(in, unit, offset_size),
                                              read_version_5_table(in, unit, offset_size)}
                                     : read_version_4_tables(in);

  const fs::path build_folder = unit.string(unit.root()[Field::kFolder]);
  std::vector<SourceFile> files;
  for (const TableEntry& file : tables.files) {
    const bool has_folder = file.folder > 0 && file.folder < tables.folders.size();
    const fs::path folder =
        has_folder ? build_folder / tables.folders[file.folder].name : build_folder;
    files.push_back({file.name.empty() ? "" : (folder / file.name).lexically_normal().string(),
                     std::string(file.md5)});
  }
  return files;
}

}  // namespace forerun::dwarf
