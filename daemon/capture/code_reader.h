#pragma once

#include <optional>
#include <span>
#include <vector>

#include "bpf/text_hashes.h"
#include "daemon/capture/code_file.h"
#include "daemon/capture/code_protocol.h"
#include "daemon/sandbox/sandbox.h"
#include "unwind/code_site.h"
#include "unwind/table_entries.h"

namespace forerun {

// Reads the targets' code by asking a sandbox, which it starts again if a file has ended it. Each
// question throws an Error if the file is at fault.
class CodeReader {
 public:
  struct File {
    uint32_t id;
    const FileDescriptor& fd;
  };

  explicit CodeReader(const SandboxLimits& limits) : limits_(limits) {}

  CodeSummary summarise(File file);
  std::vector<uop> lift_function(File file, uint32_t offset);
  bool can_set_rounding_mode(File file);
  // These return one result for each offset. Unwind blocks must be consecutive.
  std::vector<std::vector<BlockRow>> unwind_blocks(File file, std::span<const uint32_t> offsets);
  std::vector<CodeSite> inspect_sites(File file, std::span<const uint32_t> offsets,
                                      bool measures_straight_runs);
  std::vector<text_hashes> hash_text_blocks(File file, std::span<const uint32_t> offsets);

  // Returns once the sandbox answers. A new process can wait 100 ms for its first turn on a busy
  // CPU, which is all of a short program's life.
  void wait_until_ready();
  // Makes the sandbox let go of a file.
  void forget(uint32_t file_id);
  // Replaces the sandbox by one that holds nothing. Since a fork keeps a copy of this process's
  // memory, the time for this is when there is least of it.
  void restart(const SandboxLimits& limits);

  std::optional<pid_t> pid() const;
  std::chrono::nanoseconds cpu_time() const;

 private:
  void start();
  void stop();
  std::string ask(CodeQuestion question, File file, std::span<const uint32_t> offsets = {});

  SandboxLimits limits_;
  std::optional<Sandbox> sandbox_;
  std::chrono::nanoseconds earlier_cpu_time_{};
};

}  // namespace forerun
