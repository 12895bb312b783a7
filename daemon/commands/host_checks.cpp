#include "daemon/commands/host_checks.h"

#include "base/error.h"
#include "daemon/capture/host.h"
#include "daemon/capture/sampler.h"
#include "daemon/capture/sampling_plan.h"

namespace forerun {

Findings check_host() {
  using enum Severity;
  Findings findings;
  const HostFacts host = inspect_host();
  for (const std::string& problem : host_problems(host)) findings.add(kFailure, "{}", problem);
  if (!findings.empty()) return findings;
  findings.add(kFine, "Linux {}, with BTF.", host.kernel_release);

  const PmuFacts pmu = inspect_pmu();
  const SamplingPlan plan = plan_sampling({}, pmu);
  try {
    const Sampler sampler(plan.method);
    findings.add(kFine, "Privileges suffice, and the kernel accepts the BPF program.");
  } catch (const Error& error) {
    findings.add(kFailure, "{}", error.what());
  }
  if (pmu.accepts(plan.event)) {
    findings.add(kFine, "Branch source: {}.", describe(plan.method));
  } else {
    findings.add(
        kFailure,
        "The kernel refuses perf events. A seccomp filter can do that, and so can Debian's "
        "kernel.perf_event_paranoid=3 without CAP_SYS_ADMIN.");
  }
  return findings;
}

}  // namespace forerun
