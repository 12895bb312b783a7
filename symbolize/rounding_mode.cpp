#include "symbolize/rounding_mode.h"

#include <algorithm>
#include <map>

#include "symbolize/symbol_table.h"
#include "unwind/x86/mxcsr_writes.h"

namespace forerun {
namespace {

constexpr std::string_view kRoundingModeSetters[] = {"fesetround", "fesetenv", "fesetmode",
                                                     "feupdateenv"};
constexpr std::string_view kRuntimeSonamePrefixes[] = {"libc.so.", "libm.so.",      "libmvec.so.",
                                                       "ld-linux", "libstdc++.so.", "libgcc_s.so.",
                                                       "libc.musl"};
// Scanned pages are evicted after each chunk.
constexpr uint64_t kScanChunkBytes = 4 << 20;

struct DynamicStrings {
  std::string_view table;
  std::string_view soname;  // Followed by the rest of the table.
};

DynamicStrings read_dynamic_strings(const ElfFile& elf) {
  const auto segment = std::ranges::find(elf.program_headers(), PT_DYNAMIC, &GElf_Phdr::p_type);
  if (segment == elf.program_headers().end()) return {};
  std::map<int64_t, uint64_t> values;
  ByteReader entries(elf.loaded_bytes_from({segment->p_vaddr}), "the dynamic segment");
  while (entries.remaining() >= sizeof(Elf64_Dyn) && !values.contains(DT_NULL)) {
    const auto entry = entries.fixed<Elf64_Dyn>();
    values.emplace(entry.d_tag, entry.d_un.d_val);
  }
  const Bytes bytes = elf.loaded_bytes_from({values[DT_STRTAB]});
  const std::string_view table(reinterpret_cast<const char*>(bytes.data()),
                               std::min<uint64_t>(bytes.size(), values[DT_STRSZ]));
  return {table, table.substr(std::min<uint64_t>(values[DT_SONAME], table.size()))};
}

bool names_rounding_mode_setter(std::string_view names) {
  return std::ranges::any_of(kRoundingModeSetters,
                             [&](std::string_view setter) { return names.contains(setter); });
}

// In a static executable, libm's functions round to nearest and then restore the caller's mode.
bool is_runtime_function(std::string_view name) {
  return (name.starts_with("__") || name == "setcontext" || name == "swapcontext") &&
         !names_rounding_mode_setter(name);
}

}  // namespace

bool can_set_rounding_mode(const ElfFile& elf, const BinaryCode& code) {
  const DynamicStrings strings = read_dynamic_strings(elf);
  if (std::ranges::any_of(kRuntimeSonamePrefixes, [&](std::string_view prefix) {
        return strings.soname.starts_with(prefix);
      }))
    return false;
  if (names_rounding_mode_setter(strings.table)) return true;

  std::optional<SymbolTable> symbols;
  for (const CodeSegment& segment : code.image().segments) {
    for (uint64_t offset = 0; offset < segment.bytes.size(); offset += kScanChunkBytes) {
      const Bytes chunk =
          segment.bytes.subspan(offset, std::min(kScanChunkBytes, segment.bytes.size() - offset));
      const ElfAddress begin = segment.address + offset;
      for (const ElfAddress write :
           find_rounding_mode_writes(code, {begin, begin + chunk.size()})) {
        if (!symbols) symbols.emplace(elf);
        const Symbol* symbol = symbols->function_at(write);
        if (symbol == nullptr || !is_runtime_function(symbol->name)) return true;
      }
      elf.evict(chunk);
    }
  }
  return false;
}

}  // namespace forerun
