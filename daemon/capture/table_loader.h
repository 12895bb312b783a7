#pragma once

#include <chrono>
#include <deque>
#include <vector>

#include "daemon/capture/code_files.h"
#include "daemon/capture/sample_decoder.h"
#include "unwind/code_table_writer.h"

namespace forerun {

// Decides what goes into BPF's tables: at once what a sample found missing, and in spare moments
// what the next ones are likely to need. After full tables were emptied, that is the code that
// traces used most, so that only cold code stays out.
class TableLoader {
 public:
  TableLoader(code_tables& tables, CodeFiles& files) : writer_(tables), files_(files) {}

  void supply_missing(const RawSample& sample);
  void supply_code(code_location at);
  // Loads it if need be.
  unwind_rule unwind_rule_at(code_location at);
  // Queues all of a new file's unwind rows. Loading them on demand costs a stack per missing part.
  void expect_samples_in(uint32_t file_id);

  bool has_work_ahead() const {
    return !hot_functions_.empty() || !functions_ahead_.empty() || !frames_ahead_.empty() ||
           !spans_ahead_.empty();
  }
  void work_ahead(std::chrono::microseconds budget);

  void forget_removed_files();

  uint64_t reset_count() const { return writer_.reset_count(); }

 private:
  struct PendingSpan {
    code_location next;
    uint64_t end;
  };

  // The latest locations that were added.
  struct Recent {
    void add(code_location location);

    std::vector<code_location> locations;
    size_t next = 0;
  };

  std::vector<code_location> lift(code_location at);
  void load_unwind_rows(code_location at);
  void load_file_flags(uint32_t file_id);
  void remember(const RawSample& sample);
  void queue_hot_functions();
  void take_step_ahead();

  CodeTableWriter writer_;
  CodeFiles& files_;
  std::deque<code_location> functions_ahead_;
  std::deque<code_location> frames_ahead_;
  std::deque<PendingSpan> spans_ahead_;
  // By file and offset, since the tables were last emptied.
  HashMap<std::pair<u32, u32>, uint32_t> function_uses_;
  std::vector<code_location> hot_functions_;  // Those to load again, the hottest last.
  HashSet<uint32_t> files_with_flags_;
  Recent recent_frames_;
  uint64_t resets_seen_ = 0;
};

}  // namespace forerun
