#pragma once

#include <gelf.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/address.h"
#include "base/bytes.h"
#include "base/file.h"
#include "unwind/code_image.h"

namespace forerun {

struct ElfSection {
  std::string_view name;
  GElf_Shdr header;
  Bytes bytes;  // As stored, so perhaps compressed. Empty for SHT_NOBITS.

  ElfAddress address() const { return {header.sh_addr}; }
  AddressSpan span() const { return {address(), address() + header.sh_size}; }
  bool is_code() const { return (header.sh_flags & SHF_EXECINSTR) != 0; }
  bool is_plt() const { return name.starts_with(".plt") || name == ".iplt"; }
};

// A mapped x86-64 executable, shared library or debug file. Views into it stay valid for its
// lifetime, across moves too.
class ElfFile {
 public:
  explicit ElfFile(const std::filesystem::path& path);
  // `name` is what messages call the file.
  ElfFile(const FileDescriptor& fd, std::string name);

  const std::string& name() const { return name_; }
  Bytes bytes() const { return mapping_.bytes(); }
  const CodeImage& code() const { return code_; }
  const std::vector<GElf_Phdr>& program_headers() const { return program_headers_; }
  const std::vector<ElfSection>& sections() const { return sections_; }
  const ElfSection* find_section(std::string_view name) const;

  // From `address` to the end of what its loadable segment takes from the file.
  Bytes loaded_bytes_from(ElfAddress address) const;

  // The GNU build id in hex or, without one, a hash of the code, which stripping leaves alone.
  std::string build_id() const;
  // Empty if the linker wrote none.
  const std::string& gnu_build_id() const { return build_id_note_; }

  // Gives back the memory behind `part`, if it is a view into this file. It stays readable.
  void evict(Bytes part) const;

 private:
  void read_program_headers(Elf* elf);
  void read_sections(Elf* elf);
  Bytes slice(uint64_t offset, uint64_t size) const;

  std::string name_;
  MemoryMapping mapping_;
  std::vector<GElf_Phdr> program_headers_;
  std::vector<ElfSection> sections_;
  CodeImage code_;
  std::string build_id_note_;
};

}  // namespace forerun
