#pragma once

#include <optional>

#include "daemon/capture/code_files.h"
#include "daemon/service/binary_ledger.h"
#include "daemon/service/journal.h"
#include "daemon/service/profile_job.h"
#include "daemon/service/settings.h"

namespace forerun {

// Keeps a profile in the store for each busy binary that can have one, building one at a time.
class RollingProfiles {
 public:
  RollingProfiles(const Settings& settings, const CodeFiles& files, BinaryLedger& ledger,
                  ProblemLog& problems)
      : settings_(settings), files_(files), ledger_(ledger), problems_(problems) {}

  // Unless one is being built, starts on the profile that has waited longest.
  void start_next();
  // Negative while none is being built. Call advance() when it is readable, and now and then.
  int fd() const { return job_ ? job_->fd() : -1; }
  // Returns whether one has just ended.
  bool advance();

  std::chrono::nanoseconds cpu_time() const;

 private:
  void start_job(const CodeFile& file, const FileDescriptor& opened);
  void end_job(const std::optional<std::string>& problem, bool is_written = false);
  void remove_old_profiles();

  const Settings& settings_;
  const CodeFiles& files_;
  BinaryLedger& ledger_;
  ProblemLog& problems_;

  std::optional<ProfileJob> job_;
  std::string build_id_;  // The job's.
  std::string file_name_;
  std::chrono::nanoseconds earlier_cpu_time_{};
};

}  // namespace forerun
