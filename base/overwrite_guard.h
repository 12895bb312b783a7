// Prevents a command from overwriting its inputs, under any alias.
#pragma once

#include <filesystem>

namespace forerun {

// While an instance exists, OutputFile rejects a path that resolves to a registered input, to
// another output, or to an ELF file. No output is ELF, so the last rule covers binaries, debug
// files and split DWARF whether or not this run opens them.
//
// The state is per process, because inputs are discovered in every layer. At most one instance may
// exist. Without one, the functions below do nothing. They are thread-safe.
class OverwriteGuard {
 public:
  OverwriteGuard();
  OverwriteGuard(const OverwriteGuard&) = delete;
  OverwriteGuard& operator=(const OverwriteGuard&) = delete;
  ~OverwriteGuard();
};

// Both ignore anything but a non-empty regular file. `name` is for error messages.
void register_input(int fd, const std::filesystem::path& name);
void register_input(const std::filesystem::path& path);

bool is_registered_input(const std::filesystem::path& path);
// For a deliberate in-place update. Call it after the last read of `path`.
void unregister_input(const std::filesystem::path& path);

// Throws if an earlier output resolves to the same file as `path`.
void register_output(const std::filesystem::path& path);

// Throws if `path` resolves to a registered input or an ELF file.
void check_overwrite(const std::filesystem::path& path);
// Throws if `fd`, which is written directly, refers to a registered input.
void check_overwrite(int fd, const std::filesystem::path& name);

}  // namespace forerun
