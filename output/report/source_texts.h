#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "symbolize/dwarf/source_files.h"

namespace forerun {

struct SourceText {
  std::vector<std::string> lines;  // Printable, with tabs expanded.
  std::string note;                // Why there are none, or why they may be wrong.
};

// Reads the source files that debug info names. A sampled program chooses those names, so a file is
// read only if it has the checksum that the compiler recorded or, without one, a source file's
// extension.
class SourceTexts {
 public:
  // A file that is not at its recorded path is sought in `folders`, under ever shorter ends of it.
  explicit SourceTexts(std::vector<std::filesystem::path> folders) : folders_(std::move(folders)) {}

  // `binary` is the one that names it.
  const SourceText& text_of(const dwarf::SourceFile& file, const std::filesystem::path& binary);

 private:
  SourceText read(const dwarf::SourceFile& file, const std::filesystem::path& binary) const;

  std::vector<std::filesystem::path> folders_;
  std::map<std::pair<std::string, std::string>, SourceText> texts_;
};

}  // namespace forerun
