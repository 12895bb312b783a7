#pragma once

#include <deque>
#include <optional>

#include "bpf/text_queries.h"
#include "daemon/capture/code_files.h"
#include "daemon/capture/sampler.h"

namespace forerun {

// Supplies what bpf/copied_text.h needs to know about files. It reads no process's memory.
class CopiedText {
 public:
  CopiedText(const Sampler& sampler, CodeFiles& files);

  // A query about a file that is not open stays pending, and BPF repeats it.
  void answer_query(const text_query& query);
  // Makes BPF look for the origin of any code that is mapped from this file.
  void mark_unparsed(uint32_t file_id, unparsed_cause cause) const;
  void forget_file(uint32_t file_id);

 private:
  void store_answer(const text_query& query, std::optional<int64_t> offset) const;
  void load_hashes(const text_query& query);

  CodeFiles& files_;
  int unparsed_files_fd_, answers_fd_, blocks_fd_;  // The sampler owns these maps.
  std::deque<text_block_key> loaded_blocks_;        // The oldest first.
};

// The file offset of the start of the copy that `query` describes, or nothing if the file's layout
// puts none of its code there.
std::optional<int64_t> compute_copy_offset(const CodeSummary& summary, const text_query& query);

}  // namespace forerun
