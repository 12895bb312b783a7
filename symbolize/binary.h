#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "symbolize/elf_file.h"
#include "symbolize/symbol_table.h"

namespace forerun {

struct BinaryPaths {
  std::filesystem::path binary;
  std::filesystem::path debug_file;     // If empty, the usual places are searched.
  std::filesystem::path dwarf_package;  // If empty, BINARY.dwp.
};

struct BinaryFeatures {
  bool has_probes = false;
  bool has_debug_info = false;
  bool has_symbols = false;
  bool has_flow_sensitive_discriminators = false;

  // Probe addresses are relative to symbols.
  bool has_usable_probes() const { return has_probes && has_symbols; }
  bool can_have_profile() const { return has_usable_probes() || has_debug_info; }
};

bool is_go_program(const ElfFile& elf);

// Whether it gets a profile without being asked for. A distribution's library is not rebuilt here,
// even if its debug package is installed.
bool invites_profile(const ElfFile& elf);

// A profiled binary together with its debug file. Opening one reads only headers and symbols.
class Binary {
 public:
  explicit Binary(const BinaryPaths& paths) : Binary(paths, ElfFile(paths.binary)) {}
  // For a binary that is open already. Its path then only leads to debug files.
  Binary(BinaryPaths paths, ElfFile elf);

  const BinaryPaths& paths() const { return paths_; }
  const ElfFile& elf() const { return elf_; }
  const SymbolTable& symbols() const { return symbols_; }
  BinaryFeatures features() const;

  // The debug file if it holds this section, otherwise the binary.
  const ElfFile& file_with(std::string_view section) const;

  // Whether `span` is not empty and lies in one section of code. Linkers leave the debug info of
  // discarded functions behind, with addresses that fail this test.
  bool is_code(AddressSpan span) const;

 private:
  BinaryPaths paths_;
  ElfFile elf_;
  std::optional<ElfFile> debug_file_;
  SymbolTable symbols_;
};

}  // namespace forerun
