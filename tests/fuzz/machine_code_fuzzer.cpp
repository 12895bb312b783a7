// What the recorder reads of any file that a process maps: ELF headers, call frame information and,
// for frame inference and the lifter, the code.

#include "bpf/code_tables.h"
#include "symbolize/elf_code.h"
#include "tests/fuzz/harness.h"
#include "unwind/code_site.h"
#include "unwind/code_table_writer.h"

namespace forerun::testing {

void fuzz(Bytes input) {
  // Too large to clear for each input. As in the daemon, they fill up and start afresh.
  static code_tables tables;
  static CodeTableWriter writer(tables);
  static uint32_t file = 0;
  ++file;

  std::optional<ElfFile> elf;
  std::optional<BinaryCode> code;
  const bool is_readable = accepts([&] {
    elf.emplace(as_file(input)).build_id();
    code = code_of(*elf);
  });
  if (!is_readable) return;
  // The recorder expects no refusal from here on.
  constexpr uint32_t kStride = 251;
  for (uint32_t offset = 0; offset < input.size(); offset += kStride) {
    inspect_site(*code, {offset}, true);
    if (!writer.has_unwind_block({file, offset}))
      writer.install_unwind_block({file, offset}, unwind_block(*code, {offset}));
    if (!writer.is_lifted({file, offset}))
      writer.install({file, offset}, lift_function(*code, {offset}));
  }
}

}  // namespace forerun::testing
