#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>

#include <cstddef>
#include <cstdint>

namespace forerun {

// Iteration order is unspecified: sort before anything reaches a file.
template <typename Key, typename Value>
using HashMap = boost::unordered_flat_map<Key, Value>;
template <typename Key>
using HashSet = boost::unordered_flat_set<Key>;

// Combines integers and enums for a key's hash_value(). The containers mix the result again.
template <typename... Words>
constexpr size_t hash_words(Words... words) {
  uint64_t hash = 0;
  ((hash = (hash ^ (hash >> 32) ^ static_cast<uint64_t>(words)) * 0x9e3779b97f4a7c15), ...);
  return hash;
}

}  // namespace forerun
