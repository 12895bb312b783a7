// The files whose code a process has mapped, as /proc lists them.
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include <vector>

#include "bpf/file_records.h"

namespace forerun {

struct CodeMapping {
  file_record file{};  // Enough for open_mapped_file().
  uint64_t offset = 0;
  bool is_executable = false;  // As opposed to a library.
};

std::vector<CodeMapping> code_mappings_of(pid_t pid);

file_identity identity_of(const struct stat& status);

}  // namespace forerun
