#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>

namespace forerun {

// A position in one address space. Positions in different spaces do not mix.
template <typename Space>
struct Address {
  uint64_t value = 0;

  constexpr auto operator<=>(const Address&) const = default;
  constexpr Address operator+(uint64_t bytes) const { return {value + bytes}; }
  constexpr Address operator-(uint64_t bytes) const { return {value - bytes}; }
  constexpr uint64_t operator-(Address other) const { return value - other.value; }
  friend constexpr size_t hash_value(Address address) { return address.value; }
};

// A virtual address as the ELF file states it, before any load bias.
using ElfAddress = Address<struct ElfSpace>;
// An address in a running process.
using RuntimeAddress = Address<struct RuntimeSpace>;
// A byte position in a file.
using FileOffset = Address<struct FileSpace>;

// The addresses from `begin` up to, but not including, `end`.
struct AddressSpan {
  ElfAddress begin;
  ElfAddress end;

  constexpr auto operator<=>(const AddressSpan&) const = default;
  constexpr bool contains(ElfAddress address) const { return begin <= address && address < end; }
  constexpr uint64_t size() const { return end - begin; }
};

}  // namespace forerun
