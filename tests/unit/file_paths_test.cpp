#include "daemon/capture/file_paths.h"

#include <gmock/gmock.h>
#include <sys/sysmacros.h>

#include <sstream>

namespace forerun::testing {
namespace {

TEST(FilePaths, ATruncatedPathIsUnknown) {
  constexpr char kComponents[] = "app\0bin\0\0app\0layer";
  file_paths encoded{.parent_pid = 7, .size = sizeof kComponents};
  std::ranges::copy(kComponents, encoded.components);
  const FilePaths paths = decode_paths(encoded);
  EXPECT_EQ(paths.in_namespace, "/bin/app");
  EXPECT_EQ(paths.in_file_system, "");
  EXPECT_THAT(paths.related_pids, ::testing::ElementsAre(7));
}

TEST(FilePaths, OnlyMountsThatContainTheFileAreListed) {
  std::istringstream mount_info(
      "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
      "21 20 8:2 / /other rw - ext4 /dev/sda2 rw\n"
      "22 20 8:1 /my\\040data /mnt/a\\134b rw - ext4 /dev/sda1 rw\n"
      "23 20 8:1 /my /prefix rw - ext4 /dev/sda1 rw\n"
      "24 20 8:1 /my\\040data/app /single rw - ext4 /dev/sda1 rw\n");
  EXPECT_THAT(
      list_mounted_paths(mount_info, {.in_file_system = "/my data/app", .device = makedev(8, 1)}),
      ::testing::ElementsAre("/my data/app", "/mnt/a\\b/app", "/single"));
}

}  // namespace
}  // namespace forerun::testing
