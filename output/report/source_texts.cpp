#include "output/report/source_texts.h"

#include <md5.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/printable.h"
#include "base/text.h"

namespace forerun {
namespace {

namespace fs = std::filesystem;
constexpr uintmax_t kMaxSourceBytes = 256 << 20;
constexpr size_t kTabWidth = 8;

std::string md5_of(std::string_view text) {
  MD5_CTX context;
  MD5Init(&context);
  MD5Update(&context, as_bytes(text).data(), text.size());
  uint8_t digest[MD5_DIGEST_LENGTH];
  MD5Final(digest, &context);
  return std::string(as_text(digest));
}

// `path` must have no symbolic links in it.
bool looks_like_source(const fs::path& path) {
  constexpr std::string_view kExtensions[] = {
      ".c",   ".cc",  ".cpp", ".cxx", ".c++", ".C",   ".h", ".hh", ".hpp",
      ".hxx", ".inc", ".inl", ".ipp", ".tcc", ".def", ".m", ".mm", ".rs",
      ".go",  ".zig", ".f90", ".s",   ".S",   ".y",   ".l"};
  return std::ranges::contains(kExtensions, path.extension().string()) ||
         path.string().starts_with("/usr/include/");
}

std::vector<std::string> lines_of(std::string_view text) {
  take_prefix(text, kByteOrderMark);
  std::vector<std::string> lines;
  while (!text.empty()) {
    std::string& line = lines.emplace_back();
    for (std::string_view rest = take_line(text); !rest.empty();) {
      line += printable(take_until(rest, "\t"));
      if (!rest.empty()) line.append(kTabWidth - line.size() % kTabWidth, ' ');
    }
  }
  return lines;
}

}  // namespace

const SourceText& SourceTexts::text_of(const dwarf::SourceFile& file, const fs::path& binary) {
  const auto [entry, is_new] = texts_.try_emplace({file.path, file.md5});
  if (is_new) entry->second = read(file, binary);
  return entry->second;
}

SourceText SourceTexts::read(const dwarf::SourceFile& file, const fs::path& binary) const {
  std::vector<fs::path> candidates;
  for (const fs::path& folder : folders_) {
    for (std::string_view end = file.path; !end.empty(); take_until(end, "/"))
      candidates.push_back(folder / fs::path(end).relative_path());
  }
  candidates.emplace_back(file.path);

  std::string note = "The source file was not found: give its folder to --source-dir.";
  for (const fs::path& candidate : candidates) {
    std::error_code error;
    const fs::path path = fs::canonical(candidate, error);
    const uintmax_t size = fs::file_size(path, error);
    if (error || size == 0 || size > kMaxSourceBytes || access(path.c_str(), R_OK) != 0) continue;
    if (file.md5.empty()) {
      const bool is_newer = fs::last_write_time(path, error) > fs::last_write_time(binary, error);
      if (looks_like_source(path))
        return {lines_of(read_file(path)),
                is_newer ? "This file is newer than the binary, so its lines may have moved." : ""};
      note =
          "The file is not shown: it has neither a checksum in the build nor a source file's name.";
    } else if (const std::string text = read_file(path); md5_of(text) == file.md5) {
      return {lines_of(text)};
    } else {
      note = "The source file has changed since the build: give the old tree to --source-dir.";
    }
  }
  return {.note = note};
}

}  // namespace forerun
