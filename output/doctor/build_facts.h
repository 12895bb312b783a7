// What a binary gives away about the flags that it was built with.
#pragma once

#include <string>
#include <vector>

#include "symbolize/binary.h"

namespace forerun {

struct BuildFacts : BinaryFeatures {
  bool has_code = false;  // A debug file has none.
  bool is_from_other_compiler = false;
  bool has_frame_pointers = false;

  double share_with_probes = 0;  // Of the bytes in functions.
  bool has_unique_names = false;
  std::vector<std::string> shared_names;     // Of several functions each.
  std::vector<std::string> split_functions;  // Those with probes and a ".cold" part.

  bool has_discriminators = false;  // Only looked for without probes.
  // Bare -gmlt leaves out linkage names and first lines, which is what profiles go by.
  bool has_bare_line_tables = false;
  std::vector<std::string> missing_split_files;

  bool calls_operator_new = false;
  bool has_heap_hints = false;
  bool has_heap_clones = false;
};

BuildFacts inspect_build(const Binary& binary);

}  // namespace forerun
