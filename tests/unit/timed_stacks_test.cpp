#include "snapshot/timed_stacks.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "snapshot/encoding.h"
#include "tests/support/stack_texts.h"

namespace forerun::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

void add_sample(TimedStacks& timed, const char* process, const char* build_id,
                std::initializer_list<uint64_t> addresses, const char* kernel_function = nullptr) {
  StackTable& stacks = timed.stacks;
  StackId stack = kEmptyStack;
  for (const uint64_t address : addresses) {
    const TextId binary = stacks.intern_binary(build_id, std::string("/bin/") + build_id);
    stack = stacks.enter(stack, {FrameKind::kBinary, binary, {address}});
  }
  if (kernel_function != nullptr)
    stack = stacks.enter(stack, {FrameKind::kKernel, stacks.intern(kernel_function)});
  timed.times[{stack, stacks.intern(process), stacks.intern("/a.service")}] += {1, 1000};
}

TimedStacks example() {
  TimedStacks timed;
  add_sample(timed, "web", "aa", {1, 2});
  add_sample(timed, "web", "aa", {1, 2}, "vfs_read");
  add_sample(timed, "db", "bb", {1});
  return timed;
}

TEST(TimedStacks, MergeByAdditionWhateverTheirNumbering) {
  TimedStacks other;
  add_sample(other, "db", "bb", {1});
  add_sample(other, "cron", "aa", {1, 2});
  add_sample(other, "web", "aa", {1, 2}, "vfs_read");
  TimedStacks sum = example();
  sum.add(other);
  EXPECT_THAT(
      samples_by_text(sum),
      ElementsAre(Pair("/a.service;cron;/bin/aa+1;/bin/aa+2", 1),
                  Pair("/a.service;db;/bin/bb+1", 2), Pair("/a.service;web;/bin/aa+1;/bin/aa+2", 1),
                  Pair("/a.service;web;/bin/aa+1;/bin/aa+2;vfs_read", 2)));
}

TEST(TimedStacks, AreReadFromASnapshotOnlyIfWanted) {
  const std::string bytes = encode_snapshot({.timed = example()});
  const auto read = [&](const std::string& wanted) {
    return decode_snapshot(as_bytes(bytes), "s", [&](const auto& id) { return id == wanted; });
  };
  EXPECT_EQ(samples_by_text(read(kTimedStacksId).timed), samples_by_text(example()));
  EXPECT_TRUE(read("aa").timed.times.empty());
}

TEST(TimedStacks, DamageGivesAnErrorOrAUsableTable) {
  const std::string whole = example().encode();
  for (size_t index = 0; index < whole.size(); ++index) {
    EXPECT_THROW(TimedStacks::decode({as_bytes(whole).first(index), "s"}), Error);
    for (const char byte : {'\0', '\1', '\x7f', '\xff'}) {
      std::string damaged = whole;
      damaged[index] = byte;
      try {
        EXPECT_LE(samples_by_text(TimedStacks::decode({as_bytes(damaged), "s"})).size(), 3);
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), ::testing::HasSubstr("at byte"));
      }
    }
  }
}

}  // namespace
}  // namespace forerun::testing
