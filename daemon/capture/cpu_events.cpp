#include "daemon/capture/cpu_events.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

namespace forerun {
namespace {

// A CPU that goes offline loses its events for good, and its topology folder too. So the folder's
// inode number tells even of a CPU that went and came back between two looks.
std::vector<ino_t> online_cpu_ids() {
  static const long kPossibleCpus = sysconf(_SC_NPROCESSORS_CONF);
  std::vector<ino_t> ids;
  for (long cpu = 0; cpu < kPossibleCpus; ++cpu) {
    struct stat status{};
    if (stat(fmt::format("/sys/devices/system/cpu/cpu{}/topology", cpu).c_str(), &status) == 0)
      ids.push_back(status.st_ino);
  }
  if (ids.empty()) fail("cannot see any CPU in /sys/devices/system/cpu");
  return ids;
}

}  // namespace

void CpuEvents::update(const SamplingPlan& plan, const CgroupSelection& selection) {
  if (std::vector<ino_t> cpus = online_cpu_ids(); cpus != cpus_) {
    cpus_ = std::move(cpus);
    for (auto& [id, attached] : attached_) attached.has_all_cpus = false;
  }
  std::map<ino_t, std::filesystem::path> wanted{{kWholeMachine, ""}};
  if (!selection.is_whole_machine()) wanted = find_cgroups(selection);
  std::erase_if(attached_, [&](const auto& entry) { return !wanted.contains(entry.first); });

  // PERF_EVENT_IOC_PERIOD would leave a timer's samples with the old period as their weight.
  for (const auto& [id, cgroup] : wanted) {
    const auto old = attached_.find(id);
    if (old != attached_.end() && old->second.has_all_cpus &&
        old->second.period == plan.event.sample_period) {
      continue;
    }
    try {
      Links links = attach_to_cpus(sampler_, plan,
                                   id == kWholeMachine ? std::nullopt : std::optional(cgroup));
      attached_[id] = {cgroup, std::move(links), plan.event.sample_period, true};
    } catch (const Error&) {
      if (id == kWholeMachine || std::filesystem::exists(cgroup)) throw;
    }
  }
}

void CpuEvents::detach() {
  for (auto& [id, attached] : attached_) attached = {attached.cgroup};
}

std::vector<std::filesystem::path> CpuEvents::cgroups() const {
  std::vector<std::filesystem::path> folders;
  for (const auto& [id, attached] : attached_) {
    if (id != kWholeMachine) folders.push_back(attached.cgroup);
  }
  return folders;
}

}  // namespace forerun
