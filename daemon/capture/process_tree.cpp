#include "daemon/capture/process_tree.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <map>

namespace forerun {
namespace {

// Processes come and go while this reads, so a missing entry is no error.
std::vector<pid_t> numbered_entries(const std::filesystem::path& folder) {
  std::vector<pid_t> numbers;
  std::error_code vanished;
  for (std::filesystem::directory_iterator entry(folder, vanished), end; entry != end;
       entry.increment(vanished)) {
    const std::string name = entry->path().filename();
    if (pid_t number = 0;
        std::from_chars(name.data(), name.data() + name.size(), number).ec == std::errc())
      numbers.push_back(number);
  }
  return numbers;
}

pid_t parent_of(pid_t pid) {
  std::ifstream status(fmt::format("/proc/{}/status", pid));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("PPid:")) return std::stoi(line.substr(5));
  }
  return 0;
}

}  // namespace

std::vector<pid_t> list_processes() { return numbered_entries("/proc"); }

std::vector<pid_t> list_process_tree(pid_t root) {
  std::multimap<pid_t, pid_t> children;
  for (const pid_t pid : list_processes()) {
    if (pid != getpid()) children.emplace(parent_of(pid), pid);
  }
  std::vector<pid_t> tree{root};
  for (size_t index = 0; index < tree.size(); ++index) {
    while (const auto child = children.extract(tree[index])) tree.push_back(child.mapped());
  }
  std::ranges::sort(tree);
  return tree;
}

std::vector<pid_t> list_threads(const std::vector<pid_t>& processes) {
  std::vector<pid_t> threads;
  for (const pid_t pid : processes)
    threads.append_range(numbered_entries(fmt::format("/proc/{}/task", pid)));
  std::ranges::sort(threads);
  return threads;
}

FileDescriptor open_pidfd(pid_t pid) {
  return FileDescriptor(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
}

bool has_exited(const FileDescriptor& pidfd) {
  pollfd request{pidfd.get(), POLLIN};
  return poll(&request, 1, 0) > 0;
}

}  // namespace forerun
