// The functions of glibc, jemalloc, tcmalloc and mimalloc that allocate or free, by name.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "bpf/heap/records.h"

namespace forerun {

struct AllocatorFunction {
  static constexpr int kNone = -1;

  probe_role role;
  // For each of the role's operands, the argument that it is.
  std::array<int, 3> arguments;
  bool is_cxx_operator = false;

  bool allocates() const { return role != PROBE_FREE; }
};

std::optional<AllocatorFunction> find_allocator_function(std::string_view symbol);

}  // namespace forerun
