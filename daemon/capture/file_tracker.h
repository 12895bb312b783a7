#pragma once

#include <chrono>

#include "daemon/capture/code_files.h"
#include "daemon/capture/copied_text.h"
#include "daemon/capture/mapped_file.h"
#include "daemon/capture/sample_decoder.h"
#include "daemon/capture/sampler.h"

namespace forerun {

// Keeps CodeFiles in step with what BPF announces, and lets go of the files that samples no longer
// touch: an open file keeps its file system from being unmounted and, once deleted, its disk space.
class FileTracker {
 public:
  FileTracker(const Sampler& sampler, CodeFiles& files) : sampler_(sampler), files_(files) {}

  // Takes a RECORD_FILE. Returns the file's id if the file is new, and open.
  std::optional<uint32_t> open_announced(Bytes record);
  // Takes a RECORD_TEXT_QUERY.
  void answer_query(Bytes record);
  // Opens through `pid` those of its files that are neither open nor refused, as when the process
  // that announced them has ended.
  void open_missing(pid_t pid, const HashSet<uint32_t>& ids);
  void note_uses(std::span<const code_location> locations);

  // Closes the files that no sample has touched for a while, and forgets the coldest if there are
  // many. BPF announces either kind again when it next meets one.
  void release_cold(std::chrono::steady_clock::time_point now);
  // Forgets the closed files that have been deleted or replaced.
  void forget_deleted();

 private:
  struct Announced {
    file_identity identity;
    std::chrono::steady_clock::time_point first_use = std::chrono::steady_clock::now();
    std::chrono::steady_clock::time_point last_use;
    bool is_used = false;  // Since release_cold() last looked.
    bool is_held = false;
  };

  bool open(const file_record& record, const FilePaths& paths = {});
  void forget_coldest();
  void forget(uint32_t id);

  const Sampler& sampler_;
  CodeFiles& files_;
  CopiedText copied_text_{sampler_, files_};
  HashMap<uint32_t, Announced> announced_;
};

}  // namespace forerun
