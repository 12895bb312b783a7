#include "daemon/capture/copied_text.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include <algorithm>

namespace forerun {
namespace {

// Each missing block costs a sample, so its neighbours are loaded with it.
constexpr uint32_t kHashedGroupBytes = 16 * TEXT_BLOCK_BYTES;

// Several segments can share the anchor's page of the file.
std::vector<ElfAddress> list_anchor_addresses(const CodeSummary& summary, const text_query& query) {
  if (query.kind == QUERY_BY_EXECUTABLE) {
    if (summary.segments.empty()) return {};
    return {std::ranges::min(summary.segments, {}, &SegmentPlace::address).address};
  }
  std::vector<ElfAddress> addresses;
  for (const SegmentPlace& segment :
       query.kind == QUERY_BY_CODE_ANCHOR ? summary.segments : summary.data_segments) {
    if (query.offset + getpagesize() > segment.offset.value &&
        query.offset < segment.offset.value + segment.size)
      addresses.push_back(segment.address + (query.offset - segment.offset.value));
  }
  return addresses;
}

}  // namespace

std::optional<int64_t> compute_copy_offset(const CodeSummary& summary, const text_query& query) {
  std::optional<int64_t> offset;
  uint64_t largest_overlap = 0;
  for (const ElfAddress anchor : list_anchor_addresses(summary, query)) {
    const ElfAddress copy = anchor + query.distance;  // It wraps if it is below address zero.
    for (const SegmentPlace& segment : summary.segments) {
      const uint64_t copy_skip = segment.address - copy, segment_skip = copy - segment.address;
      uint64_t overlap = 0;
      if (copy_skip < query.size)
        overlap = std::min<uint64_t>(query.size - copy_skip, segment.size);
      if (segment_skip < segment.size)
        overlap = std::min<uint64_t>(query.size, segment.size - segment_skip);
      if (overlap <= largest_overlap) continue;
      largest_overlap = overlap;
      offset = static_cast<int64_t>(segment.offset.value + segment_skip);
    }
  }
  return offset;
}

CopiedText::CopiedText(const Sampler& sampler, CodeFiles& files)
    : files_(files),
      unparsed_files_fd_(sampler.map_fd("unparsed_files")),
      answers_fd_(sampler.map_fd("text_answers")),
      blocks_fd_(sampler.map_fd("text_blocks")) {}

void CopiedText::answer_query(const text_query& query) {
  if (files_.is_refused(query.file)) return store_answer(query, std::nullopt);
  if (query.kind == QUERY_HASHES) return load_hashes(query);
  const CodeFile* file = files_.find(query.file);
  if (file == nullptr) return;
  const std::optional<int64_t> offset = compute_copy_offset(file->summary(), query);
  store_answer(query, offset);
  // The next sample would ask for these.
  if (offset)
    load_hashes({.file = query.file, .offset = static_cast<u64>(std::max<int64_t>(*offset, 0))});
}

void CopiedText::store_answer(const text_query& query, std::optional<int64_t> offset) const {
  const text_answer answer{.state = offset ? ANSWER_TEXT : ANSWER_NOT_TEXT,
                           .offset = offset.value_or(0)};
  bpf_map_update_elem(answers_fd_, &query, &answer, BPF_ANY);
}

void CopiedText::load_hashes(const text_query& query) {
  std::vector<uint32_t> offsets;
  const auto group = static_cast<uint32_t>(query.offset - query.offset % kHashedGroupBytes);
  for (uint32_t offset = group; offset - group < kHashedGroupBytes; offset += TEXT_BLOCK_BYTES) {
    if (std::ranges::none_of(loaded_blocks_, [&](const text_block_key& key) {
          return key.file == query.file && key.offset == offset;
        }))
      offsets.push_back(offset);
  }
  if (offsets.empty()) return;
  const auto blocks = files_.read(query.file, [&](CodeReader& reader, CodeReader::File file) {
    return reader.hash_text_blocks(file, offsets);
  });
  for (size_t index = 0; blocks && index < offsets.size(); ++index) {
    if ((*blocks)[index].end == 0 && offsets[index] != query.offset) continue;  // It has no code.
    if (loaded_blocks_.size() == MAX_TEXT_BLOCKS) {
      bpf_map_delete_elem(blocks_fd_, &loaded_blocks_.front());
      loaded_blocks_.pop_front();
    }
    const text_block_key key{query.file, offsets[index]};
    if (bpf_map_update_elem(blocks_fd_, &key, &(*blocks)[index], BPF_NOEXIST) == 0)
      loaded_blocks_.push_back(key);
  }
}

void CopiedText::mark_unparsed(uint32_t file_id, unparsed_cause cause) const {
  const uint32_t value = cause;
  bpf_map_update_elem(unparsed_files_fd_, &file_id, &value, BPF_ANY);
}

void CopiedText::forget_file(uint32_t file_id) {
  bpf_map_delete_elem(unparsed_files_fd_, &file_id);
  std::erase_if(loaded_blocks_, [&](const text_block_key& key) {
    if (key.file == file_id) bpf_map_delete_elem(blocks_fd_, &key);
    return key.file == file_id;
  });
}

}  // namespace forerun
