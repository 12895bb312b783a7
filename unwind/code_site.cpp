#include "unwind/code_site.h"

#include <algorithm>

#include "unwind/x86/thunks.h"

namespace forerun {
namespace {

uint16_t straight_bytes_from(const CodeImage& image, ElfAddress begin) {
  ElfAddress at = begin;
  while (at - begin < UINT16_MAX) {
    const auto instruction = decode_instruction(image.bytes_from(at), at);
    if (!instruction || (instruction->flow != ControlFlow::kFallThrough &&
                         instruction->flow != ControlFlow::kConditionalJump)) {
      break;
    }
    at = instruction->next();
  }
  return std::min<uint64_t>(at - begin, UINT16_MAX);
}

}  // namespace

CodeSite inspect_site(const BinaryCode& code, FileOffset at, bool measures_straight_run) {
  const std::optional<ElfAddress> address = code.image().address_of(at);
  if (!address) return {};
  const AddressSpan function = code.function_around(*address);
  CodeSite site{static_cast<uint32_t>(*address - function.begin),
                static_cast<uint32_t>(function.size())};
  if (measures_straight_run) site.straight_bytes = straight_bytes_from(code.image(), *address);
  if (const auto instruction = decode_through_thunks(code.image(), *address)) {
    site.length = instruction->length;
    site.is_indirect_jump = instruction->flow == ControlFlow::kJump && !instruction->target;
    site.flow = instruction->flow;
    site.enters_thunk = !instruction->target &&
                        decode_instruction(code.image().bytes_from(*address), *address)->target;
  }
  return site;
}

}  // namespace forerun
