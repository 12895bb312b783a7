#include "daemon/capture/executable_filter.h"

#include <algorithm>

#include "daemon/capture/target_patterns.h"

namespace forerun {

void ExecutableFilter::select(std::vector<std::string> patterns) {
  patterns_ = std::move(patterns);
  sampler_.set_selection(patterns_.empty() ? 0 : ++selection_);
}

bool ExecutableFilter::passes(uint32_t executable) const {
  if (patterns_.empty()) return true;
  const CodeFile* file = files_.find(executable);
  const auto matches = [&](const std::string& pattern) {
    return matches_executable(pattern, file->path());
  };
  if (file != nullptr && std::ranges::any_of(patterns_, matches)) return true;
  if (file != nullptr || files_.is_refused(executable)) sampler_.skip_executable(executable);
  return false;
}

}  // namespace forerun
