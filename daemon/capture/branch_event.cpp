#include "daemon/capture/branch_event.h"

#include <cpuid.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <span>

#include "base/error.h"
#include "daemon/capture/perf_event.h"

namespace forerun {
namespace {

constexpr uint8_t kCoreModels[] = {
    0x2a, 0x2d, 0x3a, 0x3e,                    // Sandy Bridge, Ivy Bridge
    0x3c, 0x3f, 0x45, 0x46,                    // Haswell
    0x3d, 0x47, 0x4f, 0x56,                    // Broadwell
    0x4e, 0x55, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6,  // Skylake to Comet Lake
    0x6a, 0x6c, 0x7d, 0x7e, 0x8c, 0x8d, 0xa7,  // Ice Lake, Tiger Lake, Rocket Lake
    0x8f, 0xcf, 0xad, 0xae,                    // Sapphire, Emerald and Granite Rapids
};
constexpr uint8_t kGracemontModels[] = {0xbe, 0xaf,
                                        0xb6};       // Alder Lake-N, Sierra Forest, Grand Ridge
constexpr uint8_t kDarkmontModels[] = {0xdd, 0xcc};  // Clearwater Forest, Panther Lake

// BR_INST_RETIRED.NEAR_TAKEN in family 6. Another model's umask may select other branches.
constexpr struct {
  std::span<const uint8_t> models;
  uint64_t config;
} kIntelEvents[] = {{kCoreModels, 0x20c4}, {kGracemontModels, 0xc0c4}, {kDarkmontModels, 0xfbc4}};

constexpr uint32_t kZen3Family = 0x19;
constexpr uint64_t kAmdTakenBranches = 0xc4;  // The only event that BRS allows.

std::optional<uint64_t> find_event_config(const PmuFacts& pmu) {
  if (pmu.vendor == CpuVendor::kAmd && pmu.family >= kZen3Family) return kAmdTakenBranches;
  if (pmu.vendor != CpuVendor::kIntel || pmu.family != 6) return std::nullopt;
  for (const auto& [models, config] : kIntelEvents) {
    if (std::ranges::contains(models, pmu.model)) return config;
  }
  return std::nullopt;
}

[[noreturn]] void throw_unavailable(std::string_view cause) {
  fail(
      "cannot sample hardware branch records: {}. Use --branches runahead, or leave the option "
      "out.",
      cause);
}

}  // namespace

PmuFacts inspect_pmu() {
  PmuFacts pmu{.is_hybrid = access("/sys/bus/event_source/devices/cpu_core", F_OK) == 0,
               .accepts = [](perf_event_attr event) {
                 event.disabled = 1;
                 return static_cast<bool>(try_open_perf_event(event, {.pid = 0}));
               }};
  if (__builtin_cpu_is("intel")) pmu.vendor = CpuVendor::kIntel;
  if (__builtin_cpu_is("amd")) pmu.vendor = CpuVendor::kAmd;
  uint32_t signature = 0, unused = 0;
  __get_cpuid(1, &signature, &unused, &unused, &unused);
  pmu.family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
  pmu.model = (signature >> 4 & 0xf) | (signature >> 12 & 0xf0);
  return pmu;
}

perf_event_attr select_branch_event(const PmuFacts& pmu) {
  if (pmu.is_hybrid)
    throw_unavailable("this CPU is hybrid, and an event covers only one core type");
  const std::optional<uint64_t> config = find_event_config(pmu);
  if (!config) {
    throw_unavailable(fmt::format(
        "no taken-branch event is known for CPU family {:#x}, model {:#x}", pmu.family, pmu.model));
  }
  perf_event_attr event{};
  event.size = sizeof event;
  event.type = PERF_TYPE_RAW;
  event.config = *config;
  event.sample_period = 1'000'000;
  // Without exclude_guest, KVM with a mediated PMU cannot create vCPUs.
  event.exclude_kernel = event.exclude_hv = event.exclude_guest = 1;
  event.sample_type = PERF_SAMPLE_BRANCH_STACK;
  event.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER;
  event.wakeup_events = 1;  // Or PEBS may batch samples, and their stacks are gone by then.
  if (!pmu.accepts(event)) {
    throw_unavailable(
        "the kernel offers no Intel LBR, AMD BRS or LbrExtV2; most virtual machines hide them");
  }
  // AMD has no precise form of this event: BRS and the counter freeze of Zen 4 prevent the skid.
  if (pmu.vendor == CpuVendor::kAmd) return event;
  for (const unsigned precision : {3, 2}) {
    event.precise_ip = precision;
    if (pmu.accepts(event)) return event;
  }
  throw_unavailable(
      "the kernel offers no precise sampling (PEBS), without which stacks do not match branches");
}

}  // namespace forerun
