#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "base/hash_map.h"
#include "symbolize/dwarf/unit.h"
#include "symbolize/elf_file.h"
#include "symbolize/section_reader.h"

namespace forerun::dwarf {

// A .dwo file, or a .dwp package of them.
class SplitFile {
 public:
  explicit SplitFile(const std::filesystem::path& path);

  // The unit that completes `skeleton`, or null if this file has none.
  std::unique_ptr<Unit> unit_for(const Unit& skeleton) const;

 private:
  void read_package_index(Bytes index, const Sections& whole);

  ElfFile file_;
  SectionReader reader_{file_};
  std::vector<Sections> unindexed_;
  HashMap<uint64_t, Sections> by_split_id_;
};

}  // namespace forerun::dwarf
