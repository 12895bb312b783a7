#pragma once

#include <sys/types.h>

#include <vector>

#include "base/file.h"

namespace forerun {

std::vector<pid_t> list_processes();
// `root` and all its descendants, in order, without this process and its own descendants.
std::vector<pid_t> list_process_tree(pid_t root);
// The threads of `processes`, in order.
std::vector<pid_t> list_threads(const std::vector<pid_t>& processes);

// A pidfd, which becomes readable when the process exits. If it is not open, errno says why.
FileDescriptor open_pidfd(pid_t pid);
bool has_exited(const FileDescriptor& pidfd);

}  // namespace forerun
