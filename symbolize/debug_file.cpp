#include "symbolize/debug_file.h"

#include <fmt/format.h>
#include <zlib.h>

#include "base/error.h"
#include "base/input_files.h"
#include "base/printable.h"
#include "symbolize/debuginfod.h"

namespace forerun {
namespace {

namespace fs = std::filesystem;

std::optional<ElfFile> find_by_link(const ElfFile& binary, const fs::path& path) {
  const ElfSection* link = binary.find_section(".gnu_debuglink");
  if (link == nullptr) return std::nullopt;
  ByteReader reader(link->bytes, ".gnu_debuglink");
  const std::string_view name = reader.c_string();
  reader.bytes(-reader.position() % 4);
  const auto checksum = reader.fixed<uint32_t>();

  const fs::path folder = resolve_path(path).parent_path();
  for (const fs::path& place :
       {folder, folder / ".debug", kSystemDebugFolder / folder.relative_path()}) {
    std::optional<ElfFile> file = open_if_elf(place / name);
    if (!file || file->find_section(".gnu_debuglink") != nullptr) continue;  // The binary itself.
    if (binary.gnu_build_id().empty()
            ? crc32_z(0, file->bytes().data(), file->bytes().size()) == checksum
            : file->gnu_build_id() == binary.gnu_build_id()) {
      file->evict(file->bytes());
      return file;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<ElfFile> open_if_elf(const fs::path& path) {
  if (!is_input_file(path)) return std::nullopt;
  try {
    return ElfFile(path);
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool stores_section(const ElfFile& file, std::string_view name) {
  const ElfSection* section = file.find_section(name);
  return section != nullptr && !section->bytes.empty();
}

fs::path build_id_path(const fs::path& root, const std::string& build_id) {
  return root / ".build-id" / build_id.substr(0, 2) / build_id.substr(2);
}

std::optional<ElfFile> find_debug_file(const ElfFile& binary, const fs::path& path) {
  if (const std::string& id = binary.gnu_build_id(); !id.empty()) {
    auto file = open_if_elf(build_id_path(kSystemDebugFolder, id) += ".debug");
    if (file && file->gnu_build_id() == id) return file;
  }
  return find_by_link(binary, path);
}

std::optional<ElfFile> open_supplement(const ElfFile& debug_file) {
  const ElfSection* link = debug_file.find_section(".gnu_debugaltlink");
  // Debian's stripped files keep the link.
  if (link == nullptr || !stores_section(debug_file, ".debug_info")) return std::nullopt;
  ByteReader reader(link->bytes, link->name);
  const std::string_view name = reader.c_string();
  if (reader.at_end()) reader.fail_at("lacks a build id");
  const std::string id = fmt::format("{:02x}", fmt::join(reader.bytes(reader.remaining()), ""));

  for (const fs::path& path : {build_id_path(kSystemDebugFolder, id) += ".debug",
                               resolve_path(debug_file.name()).parent_path() / name}) {
    if (auto file = open_if_elf(path); file && file->gnu_build_id() == id) return file;
  }
  if (!has_debuginfod_servers()) fail("part of it is in {}, which is missing", printable(name));
  return ElfFile(fetch_from_debuginfod(id, BuildPart::kDebugInfo));
}

ElfFile open_debug_file(const ElfFile& binary, const fs::path& debug_path) {
  ElfFile file(debug_path);
  if (!file.gnu_build_id().empty() && !binary.gnu_build_id().empty() &&
      file.gnu_build_id() != binary.gnu_build_id()) {
    fail("{} (build id {}) is not the debug file of {} (build id {})", file.name(),
         file.gnu_build_id(), binary.name(), binary.gnu_build_id());
  }
  return file;
}

}  // namespace forerun
