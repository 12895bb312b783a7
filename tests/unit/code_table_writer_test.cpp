#include "unwind/code_table_writer.h"

#include <gtest/gtest.h>

#include "tests/support/host_machine.h"

namespace forerun::testing {
namespace {

TEST(CodeTableWriter, LiftedCodeMakesWayWhenFullAndUnwindRowsStay) {
  const HostTarget target;
  HostMachine machine(target);
  CodeTableWriter writer(machine.tables());
  const std::vector<uint8_t> nops(2048, 0x90);
  const BinaryCode code({{{{0}, {0}, nops}}}, {});
  const std::vector<uop> function = lift_function(code, {0});
  writer.install_unwind_block({1, 0}, unwind_block(code, {0}));
  ASSERT_TRUE(writer.has_unwind_block({1, 0}));

  uint32_t file = 0;
  while (writer.reset_count() == 0) {
    ASSERT_LT(file, MAX_UOPS / function.size() + 1);
    writer.install({++file, 0}, function);
  }
  EXPECT_GT(file, 100);
  EXPECT_EQ(machine.tables().epoch % 2, 0);
  EXPECT_TRUE(writer.has_unwind_block({1, 0}));
  EXPECT_FALSE(writer.is_lifted({file - 1, 0}));
  EXPECT_TRUE(writer.is_lifted({file, 0}));
  writer.install({1, 0}, function);
  EXPECT_TRUE(writer.is_lifted({1, 100}));
}

TEST(CodeTableWriter, EachInstructionIsFoundAndNoneIsStoredTwice) {
  const HostTarget target;
  HostMachine machine(target);
  CodeTableWriter writer(machine.tables());
  std::vector<uint8_t> bytes;
  while (bytes.size() < 1000)
    bytes.insert(bytes.end(), {0x66, 0x90, 0x48, 0xff, 0x00});  // nop, inc
  const BinaryCode code({{{{0}, {0}, bytes}}}, {});
  writer.install({2, 0}, lift_function(code, {0}));
  const double of_one_copy = writer.fullness();
  for (const uint32_t start : {505, 255, 0})
    writer.install({1, start}, lift_function(code, {start}));
  EXPECT_NEAR(writer.fullness() / of_one_copy, 2, 0.1);
  for (uint32_t offset = 0; offset < 1100; ++offset) {
    const int found = find_instruction(&machine.tables(), 1, offset);
    ASSERT_EQ(found != 0, offset < 1000 && (offset % 5 == 0 || offset % 5 == 2)) << offset;
    const uop& first = machine.tables().uops[found];
    ASSERT_TRUE(found == 0 || (first.offset == offset && first.starts_instruction)) << offset;
  }
}

}  // namespace
}  // namespace forerun::testing
