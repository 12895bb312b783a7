#pragma once

#include <optional>
#include <string>

#include "base/file.h"
#include "bpf/file_records.h"
#include "daemon/capture/file_paths.h"

namespace forerun {

struct MappedFile {
  FileDescriptor fd;
  std::string path;  // As the process that maps it knows it.
};

// Opens the file that BPF announced, through the process that maps it, so that containers and
// deleted files work. Returns nothing if the mapping is gone, and throws if the file is out of
// reach.
std::optional<MappedFile> open_mapped_file(const file_record& record);

// For a file whose mapping is gone. Returns nothing unless a path leads to a regular file with
// `identity`.
std::optional<MappedFile> open_by_paths(const file_identity& identity, const FilePaths& paths);

// Whether it is a memfd or another file that only stands for memory.
bool is_memory_file(const FileDescriptor& fd);

}  // namespace forerun
