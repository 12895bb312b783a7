#include "output/profile/clone_contexts.h"

#include <fmt/core.h>

#include "symbolize/function_clones.h"

namespace forerun {

void restart_clone_contexts(const Binary& binary, const BuildJob& job, Profile& profile) {
  const FunctionClones clones(binary.symbols());
  HashSet<Name> versions;
  std::vector<std::string_view> ignored;
  for (const FunctionPart& part : job.code.functions().parts()) {
    const std::string_view name = part.function->text;
    if (clones.is_version(name) && versions.insert(part.function).second && clones.is_ignored(name))
      ignored.push_back(name);
  }
  if (!versions.empty()) restart_contexts(profile, versions, {});
  if (ignored.empty()) return;
  job.report.warnings.push_back(fmt::format(
      "clang ignores the counts of {} version{} of multiversioned functions, such as {}",
      ignored.size(), ignored.size() == 1 ? "" : "s", ignored.front()));
}

}  // namespace forerun
