#include "daemon/heap/probe_sites.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "daemon/capture/code_protocol.h"
#include "daemon/heap/allocator_functions.h"
#include "daemon/heap/x86_probes.h"
#include "symbolize/elf_code.h"

namespace forerun {
namespace {

constexpr size_t kMaxSites = 1024;
constexpr uint32_t kUsdtNoteType = 3;

struct DefinedFunction {
  AllocatorFunction meaning;
  uint64_t size = 0;
  bool is_common = false;
};

struct Definitions {
  std::map<ElfAddress, DefinedFunction> functions;
  std::optional<ElfAddress> fork;
  bool has_c_allocator = false;
  bool has_malloc = false;
  bool is_glibc = false;
};

std::string_view name_of(const Elf64_Sym& symbol, const ElfSection& table, const ElfFile& elf) {
  if (table.header.sh_link >= elf.sections().size()) return {};
  ByteReader name(elf.sections()[table.header.sh_link].bytes, table.name);
  name.bytes(symbol.st_name);
  return name.c_string();
}

void for_each_function(const ElfFile& elf, std::string_view table_name, int type,
                       const auto& visit) {
  const ElfSection* table = elf.find_section(table_name);
  if (table == nullptr) return;
  for (ByteReader symbols(table->bytes, table_name); !symbols.at_end();) {
    const auto symbol = symbols.fixed<Elf64_Sym>();
    if (ELF64_ST_TYPE(symbol.st_info) != type || symbol.st_shndx == SHN_UNDEF) continue;
    if (elf.code().segment_at({symbol.st_value}) != nullptr)
      visit(name_of(symbol, *table, elf), symbol);
  }
}

Definitions find_definitions(const ElfFile& elf) {
  constexpr std::string_view kCommon[] = {"malloc", "free",   "realloc",
                                          "_Znwm",  "_ZdlPv", "_ZdlPvm"};
  Definitions found;
  for (const std::string_view table : {".dynsym", ".symtab"}) {
    for_each_function(elf, table, STT_FUNC, [&](std::string_view name, const Elf64_Sym& symbol) {
      found.is_glibc |= name == (table == ".dynsym" ? "gnu_get_libc_version" : "_int_malloc");
      if (name == "fork") found.fork = {symbol.st_value};
      const std::optional<AllocatorFunction> meaning = find_allocator_function(name);
      if (!meaning) return;
      found.has_malloc |= name == "malloc";
      found.has_c_allocator |= name.ends_with("malloc");
      DefinedFunction& function =
          found.functions.try_emplace({symbol.st_value}, *meaning, symbol.st_size).first->second;
      function.meaning.is_cxx_operator &= meaning->is_cxx_operator;
      function.is_common |= std::ranges::contains(kCommon, name);
    });
  }
  return found;
}

LinkedSlots find_linked_slots(const ElfFile& elf) {
  // In a static program, a slot names no symbol but the function that picks its target.
  std::optional<int64_t> memset_picker;
  for_each_function(elf, ".symtab", STT_GNU_IFUNC,
                    [&](std::string_view name, const Elf64_Sym& symbol) {
                      if (name == "memset") memset_picker = symbol.st_value;
                    });
  LinkedSlots linked;
  for (const ElfSection& section : elf.sections()) {
    if (section.header.sh_type != SHT_RELA || section.header.sh_link >= elf.sections().size())
      continue;
    for (ByteReader entries(section.bytes, section.name); !entries.at_end();) {
      const auto entry = entries.fixed<Elf64_Rela>();
      const uint32_t type = ELF64_R_TYPE(entry.r_info);
      if (type == R_X86_64_IRELATIVE && entry.r_addend == memset_picker)
        linked.memset.insert({entry.r_offset});
      if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
      const ElfSection& table = elf.sections()[section.header.sh_link];
      ByteReader symbols(table.bytes, section.name);
      symbols.bytes(ELF64_R_SYM(entry.r_info) * sizeof(Elf64_Sym));
      const auto symbol = symbols.fixed<Elf64_Sym>();
      if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
        linked.own_functions[{entry.r_offset}] = {symbol.st_value};
      else if (name_of(symbol, table, elf) == "memset")
        linked.memset.insert({entry.r_offset});
    }
  }
  return linked;
}

FileOffset offset_of(const ElfFile& elf, ElfAddress address) {
  const Bytes bytes = elf.loaded_bytes_from(address);
  if (bytes.empty()) fail("a probe's address lies outside the file");
  return {static_cast<uint64_t>(bytes.data() - elf.bytes().data())};
}

ProbeSite make_site(FileOffset offset, probe_role role, int flags,
                    const std::array<probe_operand, 3>& operands = {}) {
  return {
      offset,
      {},
      {static_cast<u8>(role), static_cast<u8>(flags), 0, {operands[0], operands[1], operands[2]}}};
}

std::vector<ProbeSite> find_allocator_sites(const ElfFile& elf, const Definitions& defined,
                                            bool allows_return_probes) {
  if (!defined.has_c_allocator || elf.find_section(".eh_frame") == nullptr) return {};
  const BinaryCode code = code_of(elf);
  const LinkedSlots linked = find_linked_slots(elf);
  std::vector<ProbeSite> sites;
  std::set<ElfAddress> probed_exits;
  for (const bool is_common : {true, false}) {
    for (const auto& [address, function] : defined.functions) {
      const AllocatorFunction& meaning = function.meaning;
      // Beside glibc, the operators are the C++ runtime's, which call malloc and free.
      if (function.is_common != is_common || (meaning.is_cxx_operator && defined.is_glibc))
        continue;
      const EntrySite entry = find_entry_site(elf.code(), address, meaning.arguments);
      const FileOffset offset = offset_of(elf, entry.address);
      const bool has_return_probe = meaning.allocates() && defined.is_glibc && allows_return_probes;
      sites.push_back(make_site(offset, meaning.role,
                                (entry.is_emulated ? 0 : PROBE_IS_STEPPED) |
                                    (has_return_probe ? PROBE_HAS_RETURN_PROBE : 0) |
                                    (meaning.is_cxx_operator ? PROBE_IS_OPERATOR_NEW : 0),
                                entry.operands));
      if (has_return_probe) sites.push_back(make_site(offset, PROBE_RETURN, 0));
      if (!meaning.allocates() || has_return_probe) continue;
      for (const auto& [exit, result] : find_exits(code, address, linked)) {
        if (probed_exits.insert(exit).second)
          sites.push_back(make_site(offset_of(elf, exit), PROBE_EXIT, PROBE_IS_STEPPED, {result}));
      }
    }
  }
  for (const auto& [exit, result] :
       defined.fork ? find_exits(code, *defined.fork, linked) : Exits()) {
    if (!probed_exits.contains(exit))
      sites.push_back(make_site(offset_of(elf, exit), PROBE_FORKED, PROBE_IS_STEPPED));
  }
  return sites;
}

std::optional<ProbeSite> read_usdt_note(const ElfFile& elf, ByteReader note) {
  struct Kind {
    std::string_view provider, name;
    probe_role role;
    size_t operand_count;
  };
  constexpr Kind kKinds[] = {{"otel_memory", "alloc", PROBE_SAMPLED_ALLOCATION, 3},
                             {"otel_memory", "free", PROBE_SAMPLED_FREE, 1},
                             {"forerun", "table_full", PROBE_SAMPLER_FULL, 0}};
  const auto [address, linked_base, semaphore] = note.fixed<std::array<ElfAddress, 3>>();
  const std::string_view provider = note.c_string(), name = note.c_string();
  std::string_view arguments = note.c_string();
  const Kind* kind = std::ranges::find_if(
      kKinds, [&](const Kind& each) { return each.provider == provider && each.name == name; });
  if (kind == std::end(kKinds)) return std::nullopt;

  std::array<probe_operand, 3> operands{};
  for (probe_operand& operand : std::span(operands).first(kind->operand_count)) {
    const std::string_view text = take_word(arguments);
    const std::optional<probe_operand> parsed = parse_usdt_operand(text);
    if (!parsed)
      fail("its probe {}:{} has the unsupported argument '{}'", provider, name, excerpt(text));
    operand = *parsed;
  }
  // Tools that move a file's sections leave the notes alone.
  const ElfSection* base = elf.find_section(".stapsdt.base");
  const uint64_t moved = base != nullptr ? base->address() - linked_base : 0;
  ProbeSite site = make_site(offset_of(elf, address + moved), kind->role, 0, operands);
  if (semaphore.value != 0) site.semaphore = offset_of(elf, semaphore + moved);
  return site;
}

std::vector<ProbeSite> find_sampler_sites(const ElfFile& elf) {
  const ElfSection* section = elf.find_section(".note.stapsdt");
  std::vector<ProbeSite> sites;
  for (ByteReader notes(section != nullptr ? section->bytes : Bytes(), "a note");
       !notes.at_end();) {
    const auto padded = [&](uint64_t size) { return notes.bytes((size + 3) / 4 * 4); };
    const auto header = notes.fixed<Elf64_Nhdr>();
    padded(header.n_namesz);
    const ByteReader note(padded(header.n_descsz), "a note");
    if (header.n_type != kUsdtNoteType) continue;
    if (const auto site = read_usdt_note(elf, note)) sites.push_back(*site);
  }
  const auto role_of = [](const ProbeSite& site) -> int { return site.cookie.role; };
  // Without frees, everything would seem to live for ever. They are attached first.
  if (!std::ranges::contains(sites, PROBE_SAMPLED_FREE, role_of) ||
      !std::ranges::contains(sites, PROBE_SAMPLED_ALLOCATION, role_of))
    return {};
  std::ranges::stable_sort(sites, std::greater(), role_of);
  return sites;
}

}  // namespace

const AllocatingFunction* HeapSites::function_at(FileOffset offset) const {
  const auto found = std::ranges::find_if(
      functions, [&](const AllocatingFunction& each) { return offset - each.offset < each.size; });
  return found != functions.end() ? &*found : nullptr;
}

std::string HeapSites::encode() const {
  ByteWriter out;
  write_array<ProbeSite>(out, sampler);
  write_array<ProbeSite>(out, allocator);
  write_array<AllocatingFunction>(out, functions);
  out.uleb(defines_malloc ? 1 : 0);
  return std::move(out).data();
}

HeapSites HeapSites::decode(Bytes bytes) {
  ByteReader in(bytes, "the list of its probe sites");
  return {read_array<ProbeSite>(in, kMaxSites), read_array<ProbeSite>(in, kMaxSites),
          read_array<AllocatingFunction>(in, kMaxSites), in.uleb() != 0};
}

HeapSites find_heap_sites(const ElfFile& elf, bool allows_return_probes) {
  const Definitions defined = find_definitions(elf);
  HeapSites sites{.sampler = find_sampler_sites(elf), .defines_malloc = defined.has_malloc};
  if (sites.sampler.empty())
    sites.allocator = find_allocator_sites(elf, defined, allows_return_probes);
  for (const auto& [address, function] : defined.functions) {
    if (function.meaning.allocates()) {
      sites.functions.push_back({offset_of(elf, address), static_cast<uint32_t>(function.size),
                                 function.meaning.is_cxx_operator});
    }
  }
  return sites;
}

bool return_probes_are_safe(const std::string& kernel_release) {
  return strverscmp(kernel_release.c_str(), "6.11") < 0 ||
         strverscmp(kernel_release.c_str(), "6.14") >= 0;
}

}  // namespace forerun
