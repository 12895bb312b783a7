#include "symbolize/symbol_table.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"

namespace forerun {
namespace {

ElfAddress symbol_start(const Symbol& symbol) { return symbol.span.begin; }

}  // namespace

SymbolTable::SymbolTable(const ElfFile& file, std::string_view section_name) {
  const ElfSection* table = file.find_section(section_name);
  if (table == nullptr || table->bytes.empty()) return;
  const std::vector<ElfSection>& sections = file.sections();
  const std::string_view names =
      table->header.sh_link < sections.size() ? as_text(sections[table->header.sh_link].bytes) : "";
  if (!names.ends_with('\0')) fail("{} has a damaged symbol table", file.name());

  for (ByteReader reader(table->bytes, file.name()); !reader.at_end();) {
    const auto symbol = reader.fixed<Elf64_Sym>();
    if (symbol.st_shndx >= sections.size() || symbol.st_name >= names.size()) continue;
    const ElfSection& section = sections[symbol.st_shndx];
    const char* name = &names[symbol.st_name];
    const ElfAddress address{symbol.st_value};
    const unsigned type = ELF64_ST_TYPE(symbol.st_info);
    if (section.is_code() && section.span().contains(address)) {
      const uint64_t size = type == STT_FUNC ? symbol.st_size : 0;
      symbols_.push_back({{address, address + std::min(size, section.span().end - address)}, name});
    } else if (type == STT_OBJECT && symbol.st_size == 1) {
      marks_flow_sensitive_build_ |= std::string_view(name) == "__llvm_fs_discriminator__";
    }
  }
  std::ranges::stable_sort(symbols_, {}, symbol_start);
  file.evict(table->bytes);
}

std::span<const Symbol> SymbolTable::starting_in(AddressSpan span) const {
  return {std::ranges::lower_bound(symbols_, span.begin, {}, symbol_start),
          std::ranges::lower_bound(symbols_, span.end, {}, symbol_start)};
}

const Symbol* SymbolTable::function_at(ElfAddress address) const {
  // Of several names for one function, the first in the file wins.
  const Symbol* found = nullptr;
  for (const Symbol& symbol : starting_in({{0}, address + 1}) | std::views::reverse) {
    if (found != nullptr && symbol.span.begin != found->span.begin) break;
    if (symbol.is_function()) found = &symbol;
  }
  return found != nullptr && found->span.contains(address) ? found : nullptr;
}

}  // namespace forerun
