#include "daemon/capture/code_files.h"

#include <algorithm>

namespace forerun {
namespace {

constexpr size_t kMaxProblems = 100;
constexpr size_t kMaxCauseBytes = 200;

}  // namespace

void CodeFiles::add(uint32_t file_id, FileDescriptor fd, const std::string& path,
                    bool is_binary_expected) {
  if (const auto known = files_.find(file_id); known != files_.end()) {
    known->second.file->reopen(std::move(fd));
    return join_binary(known->second);
  }
  try {
    CodeSummary summary = reader_.summarise({file_id, fd});
    Entry& entry = files_[file_id];
    entry.file = std::make_shared<CodeFile>(std::move(fd), path, std::move(summary));
    join_binary(entry);
  } catch (const Error& error) {
    refused_.insert(file_id);
    if (is_binary_expected) refuse_as_unreadable(file_id, path, error);
  }
}

void CodeFiles::refuse(uint32_t file_id, std::string problem) {
  refused_.insert(file_id);
  if (problems_.size() < kMaxProblems && !std::ranges::contains(problems_, problem))
    problems_.push_back(std::move(problem));
}

void CodeFiles::close(uint32_t file_id) {
  const auto entry = files_.find(file_id);
  if (entry == files_.end() || !entry->second.file->fd()) return;
  entry->second.file->close();
  reader_.forget(file_id);
}

void CodeFiles::remove(uint32_t file_id) {
  close(file_id);
  files_.erase(file_id);
  refused_.erase(file_id);
}

const CodeFile* CodeFiles::find(uint32_t file_id) const {
  const auto entry = files_.find(file_id);
  return entry != files_.end() ? entry->second.file.get() : nullptr;
}

CodeAddress CodeFiles::resolve(code_location location) const {
  const auto entry = files_.find(location.file);
  if (entry == files_.end()) return {};
  const std::optional<ElfAddress> address = entry->second.file->address_of({location.offset});
  return address ? CodeAddress{entry->second.binary, *address} : CodeAddress{};
}

const CodeFile* CodeFiles::file_of(const std::string& build_id) const {
  const auto binary = binary_ids_.find(build_id);
  return binary != binary_ids_.end() ? &file_of(binary->second) : nullptr;
}

void CodeFiles::renumber_binaries() {
  binary_ids_.clear();
  binaries_.clear();
  for (auto& [id, entry] : files_) join_binary(entry);
}

void CodeFiles::join_binary(Entry& entry) {
  const auto [binary, is_new] =
      binary_ids_.try_emplace(entry.file->build_id(), next_id<BinaryId>(binaries_));
  entry.binary = binary->second;
  if (is_new) {
    binaries_.push_back(entry.file);
  } else if (entry.file->fd() && !file_of(entry.binary).is_unchanged()) {
    binaries_[index_of(entry.binary)] = entry.file;
  }
}

void CodeFiles::refuse_as_unreadable(uint32_t file_id, const std::string& path,
                                     const Error& error) {
  refuse(file_id, fmt::format("cannot read {}: {:.{}}", path, error.what(), kMaxCauseBytes));
}

}  // namespace forerun
