#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "output/profile_options.h"
#include "unwind/context_trie.h"

namespace forerun {

// Where a sequence of at most `longest` frames repeats back to back, keeps one copy. Shorter cycles
// go first, since removing them can reveal longer ones.
template <typename T>
void collapse_recursion(std::vector<T>& frames, int longest) {
  for (size_t period = 1; period <= std::min<size_t>(longest, frames.size() / 2); ++period) {
    // The frames before `start` are settled, and the first `kept` places hold those that stay.
    size_t start = 0, kept = 0;
    const auto keep = [&](size_t count) {
      if (kept != start) std::copy_n(frames.begin() + start, count, frames.begin() + kept);
      kept += count;
      start += count;
    };
    while (start + 2 * period <= frames.size()) {
      // No repeat can span a mismatch, so the last one in the window says how far to move.
      size_t advance = period;
      while (advance > 0 && frames[start + advance - 1] == frames[start + period + advance - 1]) {
        --advance;
      }
      keep(advance);
      if (advance == 0) start += period;
    }
    keep(frames.size() - start);
    frames.resize(kept);
  }
}

template <typename T>
void keep_innermost(std::vector<T>& frames, int depth) {
  if (static_cast<size_t>(depth) < frames.size())
    frames.erase(frames.begin(), frames.end() - depth);
}

template <typename T>
void limit_callers(std::vector<T>& callers, const ContextOptions& options) {
  collapse_recursion(callers, options.longest_recursion);
  keep_innermost(callers, options.max_depth);
}

// Outermost first.
inline std::vector<ElfAddress> return_addresses(const ContextTrie& trie, ContextId context) {
  std::vector<ElfAddress> addresses;
  for (; context != kRootContext; context = trie.parent(context)) {
    addresses.push_back(trie.return_address(context));
  }
  std::ranges::reverse(addresses);
  return addresses;
}

// Probe profiles limit a context twice: here as addresses, and again as source frames.
inline std::vector<ElfAddress> limited_return_addresses(const ContextTrie& trie, ContextId context,
                                                        const ContextOptions& options) {
  std::vector<ElfAddress> addresses = return_addresses(trie, context);
  limit_callers(addresses, options);
  keep_innermost(addresses, options.max_address_depth);
  return addresses;
}

}  // namespace forerun
