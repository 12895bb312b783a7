#include "unwind/context_trie.h"

#include <gtest/gtest.h>

#include <string>

namespace forerun {
namespace {

// Each letter is a return address, outermost first.
std::string collapse(std::string_view calls, uint32_t max_depth = ContextTrie::kAnyDepth) {
  ContextTrie trie(max_depth);
  ContextId context = kRootContext;
  for (const char call : calls) {
    context = trie.enter_collapsing_cycles(context, {static_cast<uint64_t>(call)});
  }
  std::string kept;
  for (; context != kRootContext; context = trie.parent(context)) {
    kept.insert(0, 1, static_cast<char>(trie.return_address(context).value));
  }
  return kept;
}

TEST(ContextTrie, InternsEachContextOnce) {
  ContextTrie trie;
  const ContextId outer = trie.enter(kRootContext, {10});
  EXPECT_EQ(trie.enter(kRootContext, {10}), outer);
  EXPECT_NE(trie.enter(outer, {10}), outer);
  EXPECT_EQ(trie.size(), 3U);
}

TEST(ContextTrie, CollapsesAdjacentCopiesOfACycle) {
  EXPECT_EQ(collapse("maaaab"), "mab");
  EXPECT_EQ(collapse("mabababc"), "mabc");
  EXPECT_EQ(collapse("abcabcab"), "abcab");
  EXPECT_EQ(collapse("abacab"), "abacab");
}

TEST(ContextTrie, KeepsTheInnermostCalls) {
  EXPECT_EQ(collapse("mab", 3), "mab");
  EXPECT_EQ(collapse("mabcd", 3), "bcd");
  EXPECT_EQ(collapse("mabccc", 2), "bc");
  EXPECT_EQ(collapse("mabcd", 1), "d");
}

}  // namespace
}  // namespace forerun
