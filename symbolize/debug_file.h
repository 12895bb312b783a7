#pragma once

#include <filesystem>
#include <optional>

#include "symbolize/elf_file.h"

namespace forerun {

inline constexpr std::string_view kSystemDebugFolder = "/usr/lib/debug";

// Empty unless `path` is a regular file that reads as a binary.
std::optional<ElfFile> open_if_elf(const std::filesystem::path& path);

// Whether the file has the section's bytes. Splitting a binary leaves empty headers behind.
bool stores_section(const ElfFile& file, std::string_view name);

// Where a tree like /usr/lib/debug keeps a program. Its debug file adds ".debug".
std::filesystem::path build_id_path(const std::filesystem::path& root, const std::string& build_id);

// Finds a binary's separate debug file where GDB would: by build id under /usr/lib/debug, then by
// the name in .gnu_debuglink. A file from another build is passed over.
std::optional<ElfFile> find_debug_file(const ElfFile& binary, const std::filesystem::path& path);

// dwz, which distributions run on their packages, moves what several debug files have in common to
// one more. Empty if `debug_file` names none; throws if that one cannot be found.
std::optional<ElfFile> open_supplement(const ElfFile& debug_file);

// Throws if the file belongs to another build.
ElfFile open_debug_file(const ElfFile& binary, const std::filesystem::path& debug_path);

}  // namespace forerun
