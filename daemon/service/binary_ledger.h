#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <string>

#include "snapshot/snapshot.h"

namespace forerun {

// What the store has of one binary.
struct BinaryAccount {
  std::string path;
  // By the second at which each part of the window began, in Unix time.
  std::map<int64_t, uint64_t> samples_by_time;

  // Of its rolling profile.
  std::string profile;  // The file's name, if there is one.
  std::string profile_problem;
  int64_t profile_time = 0;  // Of the last attempt.
  bool has_new_samples = false;
  // The samples that its density calls for, where a profile has told.
  uint64_t samples_wanted = 0;

  uint64_t samples() const;
};

// The busiest binaries of a recent window of time. It is kept in a file, so that neither a restart
// nor `status` has to read the snapshots.
class BinaryLedger {
 public:
  // Starts empty if the file is absent or damaged.
  explicit BinaryLedger(std::filesystem::path file);

  void add(const Snapshot& snapshot, std::chrono::duration<double> window);
  void save() const;

  // By build id.
  std::map<std::string, BinaryAccount>& accounts() { return accounts_; }
  const std::map<std::string, BinaryAccount>& accounts() const { return accounts_; }

 private:
  void keep_busiest();

  std::filesystem::path file_;
  std::map<std::string, BinaryAccount> accounts_;
};

int64_t unix_seconds(Snapshot::Time time);

}  // namespace forerun
