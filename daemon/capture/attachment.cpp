#include "daemon/capture/attachment.h"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/error.h"
#include "daemon/capture/perf_event.h"

namespace forerun {

Links attach_to_cpus(const Sampler& sampler, const SamplingPlan& plan,
                     const std::optional<std::filesystem::path>& cgroup) {
  raise_descriptor_limit();
  const FileDescriptor directory = cgroup ? open_for_reading(*cgroup) : FileDescriptor();
  if (cgroup && !is_cgroup(*cgroup)) fail_as_no_cgroup(*cgroup);
  Links links;
  for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); ++cpu) {
    const auto attach = [&](const perf_event_attr& attributes, Trigger trigger) {
      if (const auto event =
              open_perf_event(attributes, {.cpu = cpu, .cgroup_fd = directory.get()}))
        links.push_back(sampler.attach(event, trigger));
    };
    attach(plan.event, Trigger::kTimer);
    if (plan.branch_event) attach(*plan.branch_event, Trigger::kTakenBranches);
  }
  return links;
}

bool is_cgroup(const std::filesystem::path& folder) {
  struct statfs system{};
  return statfs(folder.c_str(), &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC;
}

void fail_as_no_cgroup(const std::filesystem::path& folder) {
  fail("{} is not a cgroup v2 folder, such as /sys/fs/cgroup/system.slice/NAME.service",
       folder.string());
}

}  // namespace forerun
