#include "output/doctor/build_facts.h"

#include <algorithm>

#include "base/parallel.h"
#include "symbolize/dwarf/debug_info.h"
#include "symbolize/probe_table.h"
#include "symbolize/section_reader.h"

namespace forerun {
namespace {

// Smaller functions are mostly leaves and thunks, and those of the C runtime.
constexpr uint64_t kLeastTellingBytes = 64;
constexpr std::string_view kSetFramePointer = "\x48\x89\xe5";  // mov %rsp, %rbp

bool section_mentions(const Binary& binary, std::string_view section, std::string_view text) {
  SectionReader reader(binary.file_with(section));
  return as_text(reader.read(section)).contains(text);
}

bool has_symbol_with(const Binary& binary, std::string_view text) {
  return section_mentions(binary, ".dynstr", text) || section_mentions(binary, ".strtab", text);
}

void inspect_symbols(const Binary& binary, BuildFacts& facts) {
  HashSet<Guid> probed;
  for_each_probe_descriptor(binary, [&](const ProbeDescriptor& each) { probed.insert(each.guid); });
  HashMap<std::string_view, unsigned> copies;
  uint64_t bytes = 0, probed_bytes = 0, functions = 0, framed_functions = 0;
  for (const Symbol& symbol : binary.symbols().all()) {
    const std::string_view name = symbol.name;
    const bool has_probes = probed.contains(guid_of(source_function_name(name)));
    if (symbol.is_function() && ++copies[name] == 2) facts.shared_names.emplace_back(name);
    if (has_probes && name.ends_with(".cold")) facts.split_functions.emplace_back(name);
    if (symbol.span.size() < kLeastTellingBytes) continue;
    bytes += symbol.span.size();
    if (has_probes) probed_bytes += symbol.span.size();
    const std::string_view code = as_text(binary.elf().code().bytes_from(symbol.span.begin));
    ++functions;
    framed_functions += code.substr(0, symbol.span.size()).contains(kSetFramePointer);
  }
  facts.share_with_probes =
      bytes > 0 ? static_cast<double>(probed_bytes) / bytes : facts.has_probes;
  facts.has_frame_pointers = 2 * framed_functions >= functions;
}

void inspect_debug_info(const Binary& binary, BuildFacts& facts) {
  const dwarf::Query query{
      .wants_inlined_scopes = false, .wants_lines = !facts.has_probes, .threads = available_cpus()};
  size_t functions = 0, bare_functions = 0;
  dwarf::read_functions(binary, query, [&](const dwarf::UnitFunctions& unit) {
    if (!unit.missing_split_file.empty())
      facts.missing_split_files.push_back(unit.missing_split_file);
    functions += unit.subprograms.size();
    for (const dwarf::Subprogram& each : unit.subprograms)
      bare_functions += each.scopes.front().function.line == 0;
    facts.has_discriminators |= std::ranges::any_of(unit.lines, &dwarf::LineRow::discriminator);
  });
  std::ranges::sort(facts.missing_split_files);
  // Bare line tables have no entry at all for a function with nothing inlined in it.
  facts.has_bare_line_tables = facts.missing_split_files.empty() && 2 * bare_functions >= functions;
}

}  // namespace

BuildFacts inspect_build(const Binary& binary) {
  BuildFacts facts{binary.features()};
  const ElfSection* text = binary.elf().find_section(".text");
  facts.has_code = text == nullptr || !text->bytes.empty();
  facts.is_from_other_compiler = !facts.has_probes && section_mentions(binary, ".comment", "GCC") &&
                                 !section_mentions(binary, ".comment", "clang");
  facts.has_unique_names = has_symbol_with(binary, kUniqueSuffix);
  facts.calls_operator_new = has_symbol_with(binary, "_Znwm") || has_symbol_with(binary, "_Znam");
  facts.has_heap_hints = has_symbol_with(binary, "12__hot_cold_t");
  facts.has_heap_clones = has_symbol_with(binary, ".memprof.");
  inspect_symbols(binary, facts);
  if (facts.has_debug_info) inspect_debug_info(binary, facts);
  return facts;
}

}  // namespace forerun
