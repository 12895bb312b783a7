#include "daemon/commands/named_stacks.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/first_of.h"
#include "base/printable.h"

namespace forerun {
namespace {

constexpr size_t kMaxMissingListed = 5;

StackProfile chosen_stacks(const ExportJob& job, const Snapshot& snapshot) {
  StackProfile profile = select_stacks(snapshot, job.has_binary() ? job.build_id() : "");
  if (!profile.rows.empty()) return profile;
  if (job.has_binary()) job.samples();  // Its error lists the builds that are present.
  fail("the snapshots hold no stacks. Record for longer, while the program is busy.");
}

std::unique_ptr<Binary> find_binary(ExportJob& job, const std::string& build_id,
                                    const std::string& path, std::vector<std::string>& warnings) {
  const bool is_chosen = job.has_binary() && build_id == job.build_id();
  try {
    const std::optional<BinaryPaths> paths =
        job.finder().find(build_id, path, is_chosen ? job.options().binary : BinaryPaths{});
    return paths ? std::make_unique<Binary>(*paths) : nullptr;
  } catch (const Error& error) {
    if (is_chosen) throw;
    warnings.emplace_back(error.what());
    return nullptr;
  }
}

}  // namespace

NamedStacks::NamedStacks(ExportJob& job, const Snapshot& snapshot)
    : profile(chosen_stacks(job, snapshot)),
      names(profile, snapshot, [&](const std::string& build_id, const std::string& path) {
        return find_binary(job, build_id, path, warnings);
      }) {
  warnings.append_range(job.finder().take_problems());
  std::vector<std::string> missing;
  for (const Module& module : names.modules()) {
    if (module.symbolizer && !module.symbolizer->problem().empty())
      warnings.push_back(module.symbolizer->problem());
    if (!module.binary && module.path.starts_with('/')) missing.push_back(module.path);
  }
  if (!missing.empty()) {
    warnings.push_back(fmt::format(
        "cannot find the build that ran as {}{}, so its functions have no names. Give its folder "
        "to --debug-dir, or set DEBUGINFOD_URLS.",
        fmt::join(first_of(missing, kMaxMissingListed), ", "),
        missing.size() > kMaxMissingListed
            ? fmt::format(" and {} more", missing.size() - kMaxMissingListed)
            : ""));
  }
  for (std::string& warning : warnings) warning = printable(warning);
}

}  // namespace forerun
