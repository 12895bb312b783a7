#pragma once

#include <algorithm>
#include <span>
#include <vector>

namespace forerun {

// The first `count` items, or all if there are fewer.
template <typename Item>
std::span<const Item> first_of(const std::vector<Item>& items, size_t count) {
  return std::span(items).first(std::min(items.size(), count));
}

}  // namespace forerun
