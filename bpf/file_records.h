// How the BPF programs introduce a mapped file to the daemon.
#pragma once

#include "bpf/records.h"

#define MAX_ANNOUNCED_FILES (1 << 13)
// Added to the id of an announced file that the daemon wants to open again.
#define ANNOUNCE_AGAIN (1U << 31)

// One version of one file. All zero for the vDSO.
struct file_identity {
  u64 inode;
  u64 size;
  u64 change_seconds;
  u32 change_nanoseconds;
  u32 device;
};

// Introduces a file before the first sample that refers to it.
struct file_record {
  u32 type;
  u32 file;
  u32 pid;  // A process, a thread and a mapping through which the file can be opened.
  u32 tid;
  u64 start;  // Both zero for the process's executable.
  u64 end;
  struct file_identity identity;
  u32 is_speculative;  // The file is only adjacent to code, so it need not be a binary.
};

#define MAX_PATH_BYTES 1024
#define MAX_COMPONENT_BYTES 256

// Locates a file after the process that announced it has exited.
struct file_paths {
  // Processes that are likely to share its mount namespace, or zero.
  u32 parent_pid;
  u32 namespace_init_pid;
  u32 device;  // Of the file system that the second path is relative to.
  u32 size;
  // The path in the process's mount namespace, then the path within the file system. Each is a
  // list of null-terminated components, innermost first, that ends with an empty one unless it was
  // truncated.
  char components[MAX_PATH_BYTES + MAX_COMPONENT_BYTES];
};

// On the wire, it ends after `paths.size` bytes of components.
struct file_announcement {
  struct file_record record;
  struct file_paths paths;
};
