#pragma once

#include <span>
#include <vector>

#include "base/address.h"
#include "symbolize/elf_file.h"

namespace forerun {

struct Symbol {
  AddressSpan span;  // Empty for labels and for anything else that is no function.
  const char* name;

  bool is_function() const { return span.size() > 0; }
};

// The code symbols of a file's .symtab or .dynsym, by address. It borrows their names from the
// file.
class SymbolTable {
 public:
  explicit SymbolTable(const ElfFile& file, std::string_view section_name = ".symtab");

  std::span<const Symbol> all() const { return symbols_; }
  std::span<const Symbol> starting_in(AddressSpan span) const;
  const Symbol* function_at(ElfAddress address) const;

  // Whether the program was built with -enable-fs-discriminator.
  bool marks_flow_sensitive_build() const { return marks_flow_sensitive_build_; }

 private:
  std::vector<Symbol> symbols_;
  bool marks_flow_sensitive_build_ = false;
};

}  // namespace forerun
