#include "daemon/capture/code_file.h"

#include <gtest/gtest.h>

#include "tests/support/shell.h"

namespace forerun::testing {
namespace {

TEST(CodeFile, KnowsThatItWasDeletedBeforeOrAfterClosing) {
  const Workspace work;
  const auto opened = [&](const char* name, const char* known_as) {
    work.write(name, "code");
    return CodeFile(open_for_reading(work.path(name)), work.path(known_as), {});
  };
  CodeFile kept = opened("kept", "kept"), early = opened("early", "in a container"),
           late = opened("late", "late"), elsewhere = opened("elsewhere", "in a container");
  work.check("rm early");
  for (CodeFile* file : {&kept, &early, &late, &elsewhere}) file->close();
  work.check("echo new code >next && mv next late");
  EXPECT_FALSE(kept.is_deleted());
  EXPECT_FALSE(elsewhere.is_deleted());
  EXPECT_TRUE(early.is_deleted());
  EXPECT_TRUE(late.is_deleted());
}

}  // namespace
}  // namespace forerun::testing
