#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "daemon/capture/code_mappings.h"
#include "daemon/heap/probe_sites.h"
#include "daemon/sandbox/sandbox.h"

namespace forerun {

// Finds files' heap sites in a sandbox, and remembers them.
class SiteFinder {
 public:
  using Sites = std::shared_ptr<const HeapSites>;

  explicit SiteFinder(const SandboxLimits& limits);

  // Never null: a file that cannot be read has no sites.
  Sites sites_in(const FileDescriptor& file, const std::string& path);
  Sites sites_in(const CodeMapping& mapping);

  // Ends the sandbox, until it is needed again.
  void rest() { sandbox_.reset(); }
  // Why files could not be read, since the last call.
  std::vector<std::string> take_problems() { return std::exchange(problems_, {}); }

 private:
  using Version = std::tuple<u32, u64, u64, u64, u32>;
  static Version version_of(const file_identity& identity);

  SandboxLimits limits_;
  bool allows_return_probes_;
  std::optional<Sandbox> sandbox_;
  std::map<Version, Sites> known_;
  std::vector<std::string> problems_;
};

}  // namespace forerun
