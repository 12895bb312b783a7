// Reads LLVM's indexed MemProf files, as far as judging them needs.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "symbolize/names.h"

namespace forerun {

struct IndexedMemProf {
  struct Frame {
    Guid function{};
    uint32_t line_offset = 0;
    uint32_t column = 0;

    auto operator<=>(const Frame&) const = default;
  };

  struct Allocation {
    std::vector<Frame> stack;  // Never empty. It starts at the caller of operator new.
    uint64_t count = 0;
    uint64_t bytes = 0;
    uint64_t lifetime_ms = 0;
    uint64_t access_density = 0;
  };

  uint64_t container_version = 0;
  std::optional<uint64_t> version;  // Not set if the container holds no heap profile.
  // These are read from versions 3 and 4 only.
  std::vector<Allocation> allocations;
  size_t call_sites = 0;

  bool is_readable() const { return version == 3 || version == 4; }
};

bool is_indexed_profile(std::string_view content);
// `name` is what messages call the file.
IndexedMemProf read_indexed_memprof(std::string_view content, std::string_view name);

}  // namespace forerun
