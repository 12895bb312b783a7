#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/ids.h"
#include "symbolize/binary.h"
#include "symbolize/dwarf/debug_info.h"
#include "symbolize/frame.h"

namespace forerun {

struct InlineScope {
  Name function = nullptr;
  uint32_t first_line = 0;
  ScopeId caller = kNoScope;
  Location call_site;  // With the discriminator still packed.
  uint32_t call_file = 0;
  uint32_t call_column = 0;

  Location locate(uint32_t line, uint32_t discriminator) const {
    return {(line - first_line) & 0xffff, discriminator};
  }
};

// Code whose innermost scope is `scope`.
struct ScopeRun {
  AddressSpan span;
  ScopeId scope;
};

// One contiguous piece of a function. Split functions and coroutines have several.
struct FunctionPart {
  AddressSpan span;
  Name function = nullptr;
  bool is_entry = false;    // A branch to its start is a call.
  bool is_renamed = false;  // Its symbol names another function than its debug info does.

  // These are empty without debug info. Scope ids are local to the part.
  std::vector<InlineScope> scopes;
  std::vector<ScopeRun> runs;
  std::vector<dwarf::LineRow> lines;
  std::shared_ptr<const std::vector<dwarf::SourceFile>> files;  // If the query wants them.
};

struct FunctionQuery : dwarf::Query {
  // Whether to take a function from the symbol table where the debug info has none.
  bool accepts_symbols = false;
  bool includes_aliases = false;
};

// The functions that a query asked for, by address.
class FunctionTable {
 public:
  FunctionTable(const Binary& binary, const FunctionQuery& query, NameTable& names);

  std::span<const FunctionPart> parts() const { return parts_; }
  const FunctionPart* part_at(ElfAddress address) const;
  // If the query includes them, the other functions at the addresses of parts(), by address. One
  // that the linker folded there has its own `scopes` and `lines`, and has `runs` if its inlined
  // calls correspond to those of the part. An alias without debug info has none of these.
  std::span<const FunctionPart> aliases() const { return aliases_; }
  // The .dwo files that were needed and not found.
  const std::vector<std::string>& missing_split_files() const { return missing_split_files_; }

 private:
  void add_from_debug_info(const Binary& binary, const FunctionQuery& query, NameTable& names);
  void add_from_symbols(const SymbolTable& symbols, const FunctionQuery& query, NameTable& names);
  void mark_entries(const SymbolTable& symbols, bool trusts_symbols);
  void add_aliases(const Binary& binary, unsigned threads, NameTable& names);

  std::vector<FunctionPart> parts_;
  std::vector<FunctionPart> aliases_;
  std::vector<std::string> missing_split_files_;
};

}  // namespace forerun
