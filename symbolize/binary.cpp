#include "symbolize/binary.h"

#include <algorithm>

#include "symbolize/debug_file.h"

namespace forerun {
namespace {

std::optional<ElfFile> debug_file_for(const ElfFile& elf, const BinaryPaths& paths) {
  if (!paths.debug_file.empty()) return open_debug_file(elf, paths.debug_file);
  if (stores_section(elf, ".debug_info")) return std::nullopt;
  return find_debug_file(elf, paths.binary);
}

}  // namespace

bool is_go_program(const ElfFile& elf) { return elf.find_section(".go.buildinfo") != nullptr; }

bool invites_profile(const ElfFile& elf) {
  return elf.find_section(".pseudo_probe") != nullptr ||
         (elf.find_section(".debug_info") != nullptr && !is_go_program(elf));
}

Binary::Binary(BinaryPaths paths, ElfFile elf)
    : paths_(std::move(paths)),
      elf_(std::move(elf)),
      debug_file_(debug_file_for(elf_, paths_)),
      symbols_(file_with(".symtab")) {}

BinaryFeatures Binary::features() const {
  const auto has = [this](std::string_view name) { return stores_section(file_with(name), name); };
  return {.has_probes = has(".pseudo_probe") && has(".pseudo_probe_desc"),
          .has_debug_info = has(".debug_info"),
          .has_symbols = !symbols_.all().empty(),
          .has_flow_sensitive_discriminators = symbols_.marks_flow_sensitive_build()};
}

const ElfFile& Binary::file_with(std::string_view section) const {
  return debug_file_ && stores_section(*debug_file_, section) ? *debug_file_ : elf_;
}

bool Binary::is_code(AddressSpan span) const {
  return span.begin < span.end && std::ranges::any_of(
                                      elf_.sections(),
                                      [&](const ElfSection& in) {
                                        return in.is_code() && in.span().contains(span.begin) &&
                                               span.end <= in.span().end;
                                      });
}

}  // namespace forerun
