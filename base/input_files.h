// Probing files whose paths come from untrusted input.
#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

#include "base/file.h"

namespace forerun {

// Opens `path` for reading if it is a regular file. It never opens a device or blocks on a FIFO.
FileDescriptor open_regular_file(const std::filesystem::path& path);

// Whether `path` is a readable regular file that starts with `prefix`.
bool has_file_prefix(const std::filesystem::path& path, std::string_view prefix);

// In a sandbox, open_for_reading() passes paths that the process may not open to a broker. It
// returns an invalid descriptor to deny one. Set it before starting any thread.
using FileBroker = std::function<FileDescriptor(const std::filesystem::path&)>;
void set_file_broker(FileBroker broker);
// Returns an invalid descriptor if there is no broker. Preserves errno.
FileDescriptor open_through_broker(const std::filesystem::path& path);

// Like std::filesystem::is_regular_file(), and also true of a file that only the broker can reach.
bool is_input_file(const std::filesystem::path& path);

// The canonical form of `path`, or its absolute form if this process may not resolve it.
std::filesystem::path resolve_path(const std::filesystem::path& path);

}  // namespace forerun
