#include "daemon/capture/file_tracker.h"

#include <algorithm>
#include <cstring>

#include "daemon/capture/code_mappings.h"

namespace forerun {
namespace {

constexpr std::chrono::seconds kColdAfter{30};
// The cause may pass, as a shortage of memory or a stalled disk does.
constexpr std::chrono::minutes kRetryRefusedAfter{30};
constexpr size_t kMaxKnownFiles = MAX_ANNOUNCED_FILES / 2;

}  // namespace

std::optional<uint32_t> FileTracker::open_announced(Bytes record) {
  file_announcement announcement{};
  std::memcpy(&announcement, record.data(), std::min(record.size(), sizeof announcement));
  if (!open(announcement.record, decode_paths(announcement.paths))) return std::nullopt;
  return announcement.record.file;
}

void FileTracker::answer_query(Bytes record) {
  copied_text_.answer_query(ByteReader(record, "a text query").fixed<text_query_record>().query);
}

bool FileTracker::open(const file_record& record, const FilePaths& paths) {
  Announced& announced = announced_[record.file];
  announced.identity = record.identity;
  announced.is_used = true;
  if (announced.is_held || files_.is_refused(record.file)) return false;
  const CodeFile* known = files_.find(record.file);
  bool is_binary_expected = record.is_speculative == 0;
  try {
    std::optional<MappedFile> mapped = open_mapped_file(record);
    if (!mapped) mapped = open_by_paths(record.identity, paths);
    if (!mapped && known != nullptr) mapped = {known->open_again(), known->path()};
    if (!mapped || !mapped->fd) {
      // Another process may still lead to it.
      sampler_.announce_again(record.identity, record.file);
      return false;
    }
    is_binary_expected = is_binary_expected && !is_memory_file(mapped->fd);
    files_.add(record.file, std::move(mapped->fd), mapped->path, is_binary_expected);
    announced.is_held = true;
  } catch (const Error& error) {
    files_.refuse(record.file, error.what());
  }
  if (files_.find(record.file) == nullptr)
    copied_text_.mark_unparsed(record.file,
                               is_binary_expected ? UNPARSED_UNREADABLE : UNPARSED_NOT_A_BINARY);
  return known == nullptr && files_.find(record.file) != nullptr;
}

void FileTracker::open_missing(pid_t pid, const HashSet<uint32_t>& ids) {
  std::optional<std::vector<CodeMapping>> mappings;
  for (const uint32_t id : ids) {
    const auto file = announced_.find(id);
    if (file == announced_.end() || file->second.is_held || files_.is_refused(id)) continue;
    const file_identity identity = file->second.identity;
    if (!mappings) mappings = code_mappings_of(pid);
    for (CodeMapping mapping : *mappings) {
      if (mapping.file.identity.inode != identity.inode) continue;
      mapping.file.file = id;
      mapping.file.identity = identity;
      open(mapping.file);
    }
  }
}

void FileTracker::note_uses(std::span<const code_location> locations) {
  uint32_t last = NO_FILE;
  for (const code_location location : locations) {
    if (std::exchange(last, location.file) == location.file) continue;
    if (const auto file = announced_.find(last); file != announced_.end())
      file->second.is_used = true;
  }
}

void FileTracker::release_cold(std::chrono::steady_clock::time_point now) {
  std::vector<uint32_t> retried;
  for (auto& [id, file] : announced_) {
    if (now - file.first_use > kRetryRefusedAfter && files_.is_refused(id)) retried.push_back(id);
    if (std::exchange(file.is_used, false)) {
      file.last_use = now;
      // BPF's own update may have overwritten the earlier request.
      if (!file.is_held && !files_.is_refused(id)) sampler_.announce_again(file.identity, id);
    }
    if (!file.is_held || now - file.last_use < kColdAfter) continue;
    sampler_.announce_again(file.identity, id);
    files_.close(id);
    file.is_held = false;
  }
  for (const uint32_t id : retried) forget(id);
  if (announced_.size() > kMaxKnownFiles) forget_coldest();
}

void FileTracker::forget_deleted() {
  std::vector<uint32_t> deleted;
  for (const auto& [id, announced] : announced_) {
    const CodeFile* file = files_.find(id);
    if (file != nullptr && !announced.is_held && file->is_deleted()) deleted.push_back(id);
  }
  for (const uint32_t id : deleted) forget(id);
}

void FileTracker::forget_coldest() {
  std::vector<std::pair<std::chrono::steady_clock::time_point, uint32_t>> by_use;
  by_use.reserve(announced_.size());
  for (const auto& [id, file] : announced_) by_use.emplace_back(file.last_use, id);
  std::ranges::sort(by_use);
  by_use.resize(by_use.size() - kMaxKnownFiles * 3 / 4);
  for (const auto& [last_use, id] : by_use) forget(id);
}

void FileTracker::forget(uint32_t id) {
  sampler_.forget_file(announced_.at(id).identity, id);
  files_.remove(id);
  copied_text_.forget_file(id);
  announced_.erase(id);
}

}  // namespace forerun
