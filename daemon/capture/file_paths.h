// The paths that BPF sends with a file's announcement. They are hints: only the file's identity
// tells whether one still leads to it.
#pragma once

#include <sys/types.h>

#include <istream>
#include <string>
#include <vector>

#include "bpf/file_records.h"

namespace forerun {

// A path is empty if it is unknown.
struct FilePaths {
  std::string in_namespace;            // The mount namespace of the process that mapped the file.
  std::vector<uint32_t> related_pids;  // Processes that are likely to be in that namespace.
  std::string in_file_system;
  dev_t device = 0;  // Of that file system.
};

FilePaths decode_paths(const file_paths& encoded);
// Converts the kernel's internal form of a device number.
dev_t decode_device(uint32_t kernel_device);

// The file's path under each mount in `mount_info`, which has the format of /proc/PID/mountinfo.
std::vector<std::string> list_mounted_paths(std::istream& mount_info, const FilePaths& paths);

}  // namespace forerun
