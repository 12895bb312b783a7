#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/file.h"

namespace forerun {

struct SegmentPlace {
  ElfAddress address;
  FileOffset offset;
  uint64_t size = 0;
};

// What the sandbox found in a file's headers.
struct CodeSummary {
  std::string build_id;
  std::vector<SegmentPlace> segments;  // The executable ones.
  bool invites_profile = false;
  std::vector<SegmentPlace> data_segments;  // The other loadable ones.
};

// A sampled ELF file. Held open, it outlives its processes and its name. It is never read here.
class CodeFile {
 public:
  // `path` is the name under which the target mapped it.
  CodeFile(FileDescriptor fd, std::string path, CodeSummary summary);

  const std::string& path() const { return path_; }
  const std::string& build_id() const { return summary_.build_id; }
  const CodeSummary& summary() const { return summary_; }
  std::optional<ElfAddress> address_of(FileOffset offset) const;

  // Not open between close() and reopen().
  const FileDescriptor& fd() const { return fd_; }
  void close();
  void reopen(FileDescriptor fd) { fd_ = std::move(fd); }

  // False while it is closed, and once it has been overwritten in place.
  bool is_unchanged() const;
  // Whether its path leads to it from this process too, as a container's or a deleted one's do not.
  bool is_at_path() const;
  // Of a closed file, as far as this process can tell.
  bool is_deleted() const { return was_unlinked_ || (was_at_path_ && !is_at_path()); }
  // A new descriptor. If the file is closed, that takes its path, and may not be open.
  FileDescriptor open_again() const;
  // A name that leads to this very file, preferably its own, beside which debug files may lie.
  std::filesystem::path reopenable_path() const;

 private:
  bool is_same_as(const struct stat& other) const;

  FileDescriptor fd_;
  struct stat status_;
  std::string path_;
  CodeSummary summary_;
  // When it was closed.
  bool was_unlinked_ = false;
  bool was_at_path_ = false;
};

// Opens for reading what an O_PATH descriptor leads to, without waiting for anyone's lease.
FileDescriptor open_handle(const FileDescriptor& handle);

}  // namespace forerun
