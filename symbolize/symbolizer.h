#pragma once

#include <span>
#include <string>
#include <vector>

#include "symbolize/function_table.h"
#include "unwind/binary_code.h"

namespace forerun {

// One level of inlining at an address. Lines are 0 and the file is null without debug info.
struct SourceFrame {
  std::string symbol;  // Still mangled. Empty if nothing names the function.
  const dwarf::SourceFile* file = nullptr;
  uint32_t line = 0;
  uint32_t first_line = 0;
  uint32_t column = 0;
};

// Names code for people, from the best that a binary has: debug info, symbols, dynamic symbols,
// MiniDebugInfo, PLT relocations. It borrows the binary.
class Symbolizer {
 public:
  // Reads the debug info of the functions that hold `addresses`, which are sorted.
  Symbolizer(const Binary& binary, std::span<const ElfAddress> addresses);

  const BinaryCode& code() const { return code_; }
  // The function that holds `address`, then those inlined there, outermost first.
  std::vector<SourceFrame> frames_at(ElfAddress address) const;
  // By its symbol or its unwind information; failing both, `address` itself.
  ElfAddress function_start(ElfAddress address) const;
  bool is_in_plt(ElfAddress address) const { return plt_at(address) != nullptr; }

  // Why the debug info was of no use, if so. Symbols then still give names.
  const std::string& problem() const { return problem_; }

 private:
  const Symbol* symbol_at(ElfAddress address) const;
  const ElfSection* plt_at(ElfAddress address) const;
  std::string plt_name_at(const ElfSection& plt, ElfAddress address) const;

  const Binary& binary_;
  BinaryCode code_;
  SymbolTable dynamic_symbols_;
  std::optional<ElfFile> mini_debug_file_;
  std::optional<SymbolTable> mini_debug_symbols_;
  NameTable names_;
  std::optional<FunctionTable> functions_;
  std::string problem_;
};

}  // namespace forerun
