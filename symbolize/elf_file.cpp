#include "symbolize/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>

#include "base/error.h"
#include "base/handle.h"

namespace forerun {

ElfFile::ElfFile(const std::filesystem::path& path)
    : ElfFile(open_for_reading(path), path.string()) {}

ElfFile::ElfFile(const FileDescriptor& fd, std::string name) : name_(std::move(name)) {
  struct stat status{};
  if (fstat(fd.get(), &status) != 0) fail_errno("cannot read {}", name_);
  if (!S_ISREG(status.st_mode)) fail("{} is not a regular file", name_);
  mapping_ = MemoryMapping(fd.get(), status.st_size, PROT_READ, name_);

  elf_version(EV_CURRENT);
  const Handle<Elf, elf_end> elf(elf_begin(fd.get(), ELF_C_READ, nullptr));
  GElf_Ehdr header;
  if (gelf_getehdr(elf.get(), &header) == nullptr) fail("{} is not an ELF file", name_);
  if (header.e_machine != EM_X86_64 || header.e_ident[EI_CLASS] != ELFCLASS64) {
    fail("{} is not an x86-64 binary", name_);
  }
  if (header.e_shoff > bytes().size()) fail("{} is cut short", name_);
  if (header.e_entry != 0) code_.entry = ElfAddress{header.e_entry};
  read_program_headers(elf.get());
  read_sections(elf.get());

  const void* id = nullptr;
  if (const ssize_t size = dwelf_elf_gnu_build_id(elf.get(), &id); size > 0) {
    build_id_note_ =
        fmt::format("{:02x}", fmt::join(Bytes(static_cast<const uint8_t*>(id), size), ""));
  }
}

const ElfSection* ElfFile::find_section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &ElfSection::name);
  return found != sections_.end() ? &*found : nullptr;
}

Bytes ElfFile::loaded_bytes_from(ElfAddress address) const {
  for (const GElf_Phdr& header : program_headers_) {
    const uint64_t skipped = address.value - header.p_vaddr;
    if (header.p_type == PT_LOAD && skipped < header.p_filesz) {
      return slice(header.p_offset, header.p_filesz).subspan(skipped);
    }
  }
  return {};
}

std::string ElfFile::build_id() const {
  if (!build_id_note_.empty()) return build_id_note_;
  uint64_t hash = 0;
  for (const CodeSegment& segment : code_.segments) {
    // Some linkers put the ELF header, which strip rewrites, in the code segment.
    const size_t skipped = segment.offset.value == 0 ? sizeof(Elf64_Ehdr) : 0;
    const Bytes hashed = segment.bytes.subspan(std::min(skipped, segment.bytes.size()));
    hash = XXH3_64bits_withSeed(hashed.data(), hashed.size(), hash ^ segment.address.value);
  }
  return fmt::format("{:016x}", hash);
}

void ElfFile::evict(Bytes part) const {
  const size_t offset =
      reinterpret_cast<uintptr_t>(part.data()) - reinterpret_cast<uintptr_t>(bytes().data());
  if (offset >= bytes().size()) return;
  const size_t slack = offset % getpagesize();
  madvise(static_cast<char*>(mapping_.data()) + offset - slack, part.size() + slack, MADV_DONTNEED);
}

void ElfFile::read_program_headers(Elf* elf) {
  GElf_Phdr header;
  for (int index = 0; gelf_getphdr(elf, index, &header) != nullptr; ++index) {
    program_headers_.push_back(header);
    // A separate debug file keeps the program headers without the bytes.
    const bool is_stored =
        header.p_offset <= bytes().size() && header.p_filesz <= bytes().size() - header.p_offset;
    if (header.p_type == PT_LOAD && (header.p_flags & PF_X) && is_stored) {
      // With a margin, so that no arithmetic on addresses in the code wraps around.
      constexpr uint64_t kLastAddress = UINT64_MAX - (1 << 20);
      if (header.p_vaddr > kLastAddress - header.p_filesz)
        fail("{} has code at the very end of the address space", name_);
      code_.segments.push_back(
          {{header.p_vaddr}, {header.p_offset}, slice(header.p_offset, header.p_filesz)});
    }
  }
}

void ElfFile::read_sections(Elf* elf) {
  size_t names_index = 0;
  GElf_Shdr header;
  if (elf_getshdrstrndx(elf, &names_index) != 0 || names_index == SHN_UNDEF ||
      gelf_getshdr(elf_getscn(elf, names_index), &header) == nullptr) {
    return;
  }
  const Bytes names = slice(header.sh_offset, header.sh_size);
  for (size_t index = 0; gelf_getshdr(elf_getscn(elf, index), &header) != nullptr; ++index) {
    ByteReader name(names, name_);
    name.bytes(header.sh_name);
    const bool is_stored = header.sh_type != SHT_NOBITS && header.sh_type != SHT_NULL;
    sections_.push_back(
        {name.c_string(), header, is_stored ? slice(header.sh_offset, header.sh_size) : Bytes{}});
  }
}

Bytes ElfFile::slice(uint64_t offset, uint64_t size) const {
  ByteReader reader(bytes(), name_);
  reader.bytes(offset);
  return reader.bytes(size);
}

}  // namespace forerun
