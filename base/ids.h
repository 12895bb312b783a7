#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace forerun {

// Ids are `enum class XId : uint32_t {}`, so that one table's index cannot pass as another's.
template <typename Id>
  requires std::is_enum_v<Id>
constexpr size_t index_of(Id id) {
  return static_cast<size_t>(id);
}

// The id that the next element appended to `table` will have.
template <typename Id, typename Table>
Id next_id(const Table& table) {
  return static_cast<Id>(table.size());
}

// A binary's position in a recording or a snapshot.
enum class BinaryId : uint32_t {};

// Code outside every known binary: the kernel, JIT output, a file that could not be read.
inline constexpr BinaryId kNoBinary{UINT32_MAX};

}  // namespace forerun
