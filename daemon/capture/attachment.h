// Points the sampler at its targets. Sampling goes on until the returned links close.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "daemon/capture/sampler.h"
#include "daemon/capture/sampling_plan.h"

namespace forerun {

using Links = std::vector<FileDescriptor>;

// Everything that runs on the online CPUs, or only what is in `cgroup`.
Links attach_to_cpus(const Sampler& sampler, const SamplingPlan& plan,
                     const std::optional<std::filesystem::path>& cgroup);

// Whether `folder` is in the cgroup v2 tree, and the error for one that is not.
bool is_cgroup(const std::filesystem::path& folder);
[[noreturn]] void fail_as_no_cgroup(const std::filesystem::path& folder);

}  // namespace forerun
