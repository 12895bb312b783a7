#pragma once

#include <string>
#include <vector>

#include "symbolize/dwarf/unit.h"

namespace forerun::dwarf {

struct SourceFile {
  std::string path;  // Absolute, unless the build mapped its folder to a relative one.
  std::string md5;   // Of the text that was compiled: 16 bytes, or empty if not recorded.
};

// The files that `unit`'s line rows and inlined calls name, by their number there.
std::vector<SourceFile> read_source_files(Bytes line_programs, const Unit& unit);

}  // namespace forerun::dwarf
