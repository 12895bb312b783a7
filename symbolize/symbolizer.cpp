#include "symbolize/symbolizer.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/parallel.h"
#include "symbolize/elf_code.h"
#include "symbolize/mini_debug_info.h"

namespace forerun {
namespace {

// Of a function's aliases, the one that callers write: malloc, not __GI___libc_malloc.
const Symbol* plainest_alias(const SymbolTable& table, ElfAddress address) {
  const Symbol* best = table.function_at(address);
  if (best == nullptr) return nullptr;
  const auto rank = [](const Symbol& symbol) {
    return std::pair(std::strspn(symbol.name, "_"), std::strlen(symbol.name));
  };
  for (const Symbol& alias : table.starting_in({best->span.begin, best->span.begin + 1})) {
    if (alias.span == best->span && rank(alias) < rank(*best)) best = &alias;
  }
  return best;
}

std::vector<SourceFrame> inlined_frames(const FunctionPart& part, ElfAddress address) {
  const auto file_numbered = [&](uint32_t number) {
    return number < part.files->size() ? &(*part.files)[number] : nullptr;
  };
  SourceFrame frame;
  if (const auto row = std::ranges::upper_bound(part.lines, address, {}, &dwarf::LineRow::address);
      row != part.lines.begin())
    frame = {.file = file_numbered(row[-1].file), .line = row[-1].line, .column = row[-1].column};
  const auto run = std::ranges::upper_bound(part.runs, address, {},
                                            [](const ScopeRun& each) { return each.span.end; });

  std::vector<SourceFrame> frames;
  for (const InlineScope* scope = &part.scopes[index_of(run->scope)];;) {
    frames.push_back(
        {scope->function->text, frame.file, frame.line, scope->first_line, frame.column});
    if (scope->caller == kNoScope) break;
    const InlineScope& caller = part.scopes[index_of(scope->caller)];
    // An offset has 16 bits, and is negative for a call that a macro or another file holds.
    const uint32_t line = caller.first_line + scope->call_site.offset;
    const bool wraps = line > UINT16_MAX && scope->call_site.offset > INT16_MAX;
    frame = {.file = file_numbered(scope->call_file),
             .line = wraps ? line - (1 << 16) : line,
             .column = scope->call_column};
    scope = &caller;
  }
  std::ranges::reverse(frames);
  return frames;
}

// The dynamic symbol that the loader stores in the GOT at `slot`.
std::string_view symbol_bound_to(const ElfFile& elf, ElfAddress slot) {
  const ElfSection* symbols = elf.find_section(".dynsym");
  const ElfSection* names = elf.find_section(".dynstr");
  for (const ElfSection* table : {elf.find_section(".rela.plt"), elf.find_section(".rela.dyn")}) {
    if (table == nullptr || symbols == nullptr || names == nullptr) continue;
    for (ByteReader in(table->bytes, elf.name()); in.remaining() >= sizeof(Elf64_Rela);) {
      const auto relocation = in.fixed<Elf64_Rela>();
      if (relocation.r_offset != slot.value) continue;
      const uint64_t offset = ELF64_R_SYM(relocation.r_info) * sizeof(Elf64_Sym);
      if (offset + sizeof(Elf64_Sym) > symbols->bytes.size()) return {};
      const auto symbol = ByteReader(symbols->bytes.subspan(offset), elf.name()).fixed<Elf64_Sym>();
      const std::string_view name =
          as_text(names->bytes).substr(std::min<size_t>(symbol.st_name, names->bytes.size()));
      return name.substr(0, name.find('\0'));
    }
  }
  return {};
}

}  // namespace

Symbolizer::Symbolizer(const Binary& binary, std::span<const ElfAddress> addresses)
    : binary_(binary), code_(code_of(binary.elf())), dynamic_symbols_(binary.elf(), ".dynsym") {
  FunctionQuery query;
  query.addresses = addresses;
  query.wants_lines = query.wants_files = true;
  query.threads = available_cpus();
  try {
    if (const BinaryFeatures features = binary.features();
        !features.has_symbols && !features.has_debug_info)
      mini_debug_file_ = open_mini_debug_info(binary.elf());
    if (mini_debug_file_) mini_debug_symbols_.emplace(*mini_debug_file_);
    functions_.emplace(binary, query, names_);
    if (const auto& missing = functions_->missing_split_files(); !missing.empty())
      problem_ = fmt::format("cannot find {}, part of the debug info of {}", missing.front(),
                             binary.elf().name());
  } catch (const Error& error) {
    problem_ = error.what();
  }
}

std::vector<SourceFrame> Symbolizer::frames_at(ElfAddress address) const {
  if (const ElfSection* plt = plt_at(address)) return {{plt_name_at(*plt, address)}};
  const FunctionPart* part = functions_ ? functions_->part_at(address) : nullptr;
  std::vector<SourceFrame> frames =
      part != nullptr ? inlined_frames(*part, address) : std::vector<SourceFrame>(1);
  // Minimal debug info has no linkage names, and a C library's has internal ones.
  std::string& outermost = frames.front().symbol;
  if (outermost.starts_with("_Z") || outermost.starts_with("_R")) return frames;
  if (const Symbol* symbol = symbol_at(address)) outermost = symbol->name;
  return frames;
}

ElfAddress Symbolizer::function_start(ElfAddress address) const {
  if (const Symbol* symbol = symbol_at(address)) return symbol->span.begin;
  return code_.image().segment_at(address) ? code_.function_around(address).begin : address;
}

const Symbol* Symbolizer::symbol_at(ElfAddress address) const {
  const Symbol* symbol = plainest_alias(binary_.symbols(), address);
  if (symbol == nullptr) symbol = plainest_alias(dynamic_symbols_, address);
  if (symbol == nullptr && mini_debug_symbols_)
    symbol = plainest_alias(*mini_debug_symbols_, address);
  return symbol;
}

const ElfSection* Symbolizer::plt_at(ElfAddress address) const {
  for (const ElfSection& section : binary_.elf().sections()) {
    if (section.is_code() && section.span().contains(address))
      return section.is_plt() ? &section : nullptr;
  }
  return nullptr;
}

std::string Symbolizer::plt_name_at(const ElfSection& plt, ElfAddress address) const {
  constexpr std::string_view kJumpThroughSlot = "\xff\x25";  // jmp *offset(%rip)
  constexpr size_t kJumpBytes = 6;
  const uint64_t stub_bytes = plt.header.sh_entsize == 8 ? 8 : 16;
  const ElfAddress start = address - (address - plt.address()) % stub_bytes;
  const std::string_view stub = as_text(code_.image().bytes_from(start)).substr(0, stub_bytes);
  const size_t jump = stub.find(kJumpThroughSlot);
  if (jump == std::string_view::npos || jump + kJumpBytes > stub.size()) return "[plt]";
  const auto offset = ByteReader(as_bytes(stub.substr(jump + 2)), "a PLT").fixed<int32_t>();
  const std::string_view name = symbol_bound_to(binary_.elf(), start + jump + kJumpBytes + offset);
  return name.empty() ? "[plt]" : fmt::format("{}@plt", name);
}

}  // namespace forerun
