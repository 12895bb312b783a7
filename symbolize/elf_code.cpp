#include "symbolize/elf_code.h"

#include <algorithm>

#include "base/error.h"
#include "symbolize/section_reader.h"

namespace forerun {
namespace {

CallFrameTable call_frames_of(const ElfFile& elf) {
  CallFrameTable::Header header;
  const auto found = std::ranges::find(elf.program_headers(), PT_GNU_EH_FRAME, &GElf_Phdr::p_type);
  if (found != elf.program_headers().end()) {
    try {
      header = {elf.loaded_bytes_from({found->p_vaddr}), {found->p_vaddr}};
    } catch (const Error&) {
      header = {};  // A separate debug file keeps the program headers without the bytes.
    }
  }
  if (const ElfSection* section = elf.find_section(".eh_frame"))
    return {section->bytes, section->address(), header};
  if (header.bytes.empty()) return {};
  const ElfAddress address = CallFrameTable::locate(header);
  return {elf.loaded_bytes_from(address), address, header};
}

CallFrameTable read_debug_frames(SectionReader& sections) {
  try {
    return CallFrameTable::index_debug_frame(sections.read(".debug_frame"));
  } catch (const Error&) {
    return {};  // It cannot be decompressed, so rules are inferred from the code.
  }
}

}  // namespace

BinaryCode code_of(const ElfFile& elf) {
  const auto sections = std::make_shared<SectionReader>(elf);
  return {elf.code(), call_frames_of(elf), read_debug_frames(*sections), sections};
}

}  // namespace forerun
