#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "symbolize/function_table.h"
#include "unwind/code_image.h"

namespace forerun {

struct SourceInstruction {
  ElfAddress address;
  const FunctionPart* part;
  Location location;  // With the discriminator still packed.
  ScopeId scope_id;   // Within `part`.
  uint8_t length;

  const InlineScope& scope() const { return part->scopes[index_of(scope_id)]; }
};

// The source position of each instruction of the functions in a FunctionTable, which it borrows.
class SourceMap {
 public:
  SourceMap(const CodeImage& code, const FunctionTable& functions, unsigned threads);

  std::span<const SourceInstruction> all() const { return instructions_; }
  size_t position_of(const SourceInstruction& instruction) const {
    return &instruction - instructions_.data();
  }
  std::span<const SourceInstruction> starting_in(AddressSpan span) const;
  const SourceInstruction* covering(ElfAddress address) const;

 private:
  std::vector<SourceInstruction> instructions_;
};

}  // namespace forerun
