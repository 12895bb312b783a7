#include "symbolize/build_finder.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "symbolize/debug_file.h"

namespace forerun {
namespace {

namespace fs = std::filesystem;

bool has_code(const ElfFile& file) {
  const ElfSection* text = file.find_section(".text");
  return text != nullptr ? !text->bytes.empty() : !file.code().segments.empty();
}

enum class Detail : uint8_t { kNone, kSymbols, kDebugInfo };

Detail detail_of(const ElfFile& file) {
  if (stores_section(file, ".debug_info")) return Detail::kDebugInfo;
  return stores_section(file, ".symtab") ? Detail::kSymbols : Detail::kNone;
}

// A snapshot can hold any text in its place, which must not reach a path or a URL.
bool is_well_formed(const std::string& build_id) {
  return build_id.size() > 2 &&
         std::ranges::all_of(build_id, [](unsigned char digit) { return std::isxdigit(digit); });
}

std::multimap<std::string, fs::path> index_builds(const std::vector<fs::path>& folders) {
  std::multimap<std::string, fs::path> files;
  for (const fs::path& folder : folders) {
    for (const fs::directory_entry& entry :
         fs::recursive_directory_iterator(folder, fs::directory_options::skip_permission_denied)) {
      if (const std::optional<ElfFile> file = open_if_elf(entry.path()))
        files.emplace(file->build_id(), entry.path());
    }
  }
  return files;
}

}  // namespace

// The best files of one build so far.
class BuildFinder::Findings {
 public:
  Findings(std::string build_id, const BinaryPaths& given)
      : build_id_(std::move(build_id)),
        paths_{.debug_file = given.debug_file, .dwarf_package = given.dwarf_package},
        detail_(given.debug_file.empty() ? Detail::kNone : Detail::kDebugInfo) {}

  bool has_program() const { return !paths_.binary.empty(); }
  bool has_debug_info() const { return detail_ == Detail::kDebugInfo; }
  bool is_complete() const { return has_program() && has_debug_info(); }

  void consider(const fs::path& path) {
    if (is_complete()) return;
    const std::optional<ElfFile> file = open_if_elf(path);
    if (!file || file->build_id() != build_id_) return;
    note_detail(*file);
    if (has_program() || !has_code(*file)) return;
    paths_.binary = path;
    if (has_debug_info()) return;
    if (const std::optional<ElfFile> linked = find_debug_file(*file, path)) note_detail(*linked);
  }

  std::optional<BinaryPaths> result() && {
    if (!has_program()) return std::nullopt;
    if (paths_.debug_file == paths_.binary) paths_.debug_file.clear();
    return std::move(paths_);
  }

 private:
  void note_detail(const ElfFile& file) {
    if (detail_of(file) <= detail_) return;
    detail_ = detail_of(file);
    paths_.debug_file = file.name();
  }

  std::string build_id_;
  BinaryPaths paths_;
  Detail detail_;
};

std::optional<BinaryPaths> BuildFinder::find(const std::string& build_id,
                                             const fs::path& recorded_path,
                                             const BinaryPaths& given) {
  if (!is_well_formed(build_id)) return std::nullopt;
  Findings findings(build_id, given);
  for (const fs::path& path : {given.binary, given.debug_file, recorded_path})
    findings.consider(path);
  search_folders(build_id, findings);
  if (!findings.has_program()) ask_debuginfod(build_id, BuildPart::kProgram, findings);
  if (findings.has_program() && !findings.has_debug_info())
    ask_debuginfod(build_id, BuildPart::kDebugInfo, findings);
  return std::move(findings).result();
}

void BuildFinder::search_folders(const std::string& build_id, Findings& findings) {
  const auto try_tree = [&](const fs::path& root) {
    findings.consider(build_id_path(root, build_id));
    findings.consider(build_id_path(root, build_id) += ".debug");
  };
  try_tree(kSystemDebugFolder);
  std::ranges::for_each(folders_, try_tree);
  if (findings.is_complete()) return;
  if (!by_build_id_) by_build_id_ = index_builds(folders_);
  for (auto [file, end] = by_build_id_->equal_range(build_id); file != end; ++file)
    findings.consider(file->second);
}

void BuildFinder::ask_debuginfod(const std::string& build_id, BuildPart part, Findings& findings) {
  if (!has_debuginfod_servers()) return;
  try {
    findings.consider(fetch_from_debuginfod(build_id, part));
  } catch (const Error& error) {
    problems_.emplace_back(error.what());
  }
}

}  // namespace forerun
