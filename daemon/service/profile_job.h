#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>

#include "daemon/commands/profile_failure.h"
#include "daemon/sandbox/sandbox.h"
#include "snapshot/snapshot.h"

namespace forerun {

// Why no profile was attempted.
enum class SkipReason : uint8_t { kNone, kNoMetadata, kNoSymbols, kFewSamples, kGoProgram, kCount };

// What the sandbox reports besides the profile's bytes.
struct ProfileSummary {
  SkipReason skip_reason = SkipReason::kNone;
  std::optional<ProfileFailure> failure;
  uint64_t required_samples = 0;
  std::string description;
  std::string rebuild_advice;
};

struct BuiltProfile {
  std::string bytes;  // If empty, no file is written.
  ProfileSummary summary;
};

// Builds a sample profile as `export` does by default. `counters` are the snapshot's.
BuiltProfile build_sample_profile(const Binary& binary, const BinarySamples& samples,
                                  const std::map<std::string, uint64_t>& counters, unsigned threads,
                                  ProfileReport& report);

// Parses one sampled binary and builds a profile of it in a sandbox, for `record` and the daemon.
// The profile comes back in pieces, so that it is never in the caller's memory.
class ProfileJob {
 public:
  static constexpr size_t kPieceBytes = 64 << 10;  // One fits a socket's buffer.

  struct Output {
    std::filesystem::path path;
    mode_t mode = 0666;
    uint64_t max_bytes = 0;
    bool accepts_partial_profile = false;  // Even over an existing file.
  };
  using Builder = std::function<BuiltProfile(const Binary&)>;

  // `binary` is open, and `binary_path` only locates its debug files. `prepare` runs in the child
  // before that drops its privileges, and `build` afterwards.
  ProfileJob(const FileDescriptor& binary, const std::string& binary_path, Output output,
             const SandboxLimits& limits, const Builder& build,
             const std::function<void()>& prepare = {});

  // Becomes readable when advance() has something to do.
  int fd() const { return sandbox_.fd(); }
  // Returns whether the job is complete. Throws if the sandbox or the output fails.
  bool advance();
  // Blocks until the job is complete. Throws Cancelled once `cancel_fd` is readable.
  void run_to_completion(int cancel_fd);

  // Both are valid once the job is complete. The summary's text has no control characters but \n.
  const ProfileSummary& get_summary() const { return summary_.value(); }
  bool is_written() const { return file_.has_value(); }

  std::chrono::nanoseconds cpu_time() const { return sandbox_.cpu_time(); }

 private:
  bool process_response(const std::string& response);

  Output output_;
  std::optional<OutputFile> file_;
  uint64_t output_bytes_ = 0;
  Sandbox sandbox_;
  std::optional<ProfileSummary> summary_;
};

}  // namespace forerun
