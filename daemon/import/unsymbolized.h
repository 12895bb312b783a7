#pragma once

#include <string>
#include <vector>

#include "daemon/import/input_stream.h"
#include "symbolize/binary.h"
#include "unwind/execution_counts.h"

namespace forerun {

struct UnsymbolizedCounts {
  ExecutionCounts counts;
  bool has_contexts = false;
  // If contexts are source frames, not addresses, their text by context id.
  std::vector<std::string> named_contexts;
};

// Reads what --skip-symbolization writes. `base` is added to each address.
UnsymbolizedCounts read_unsymbolized(InputStream& input, const Binary& binary, ElfAddress base);

}  // namespace forerun
