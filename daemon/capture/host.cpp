#include "daemon/capture/host.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "base/text.h"

namespace forerun {
namespace {

// Debian 12 calls all its kernels 6.1.0.
std::string upstream_release(const utsname& system) {
  std::string_view version = system.version;
  take_until(version, " Debian ");
  return std::string(version.empty() ? system.release : take_until(version, "-"));
}

}  // namespace

HostFacts inspect_host() {
  utsname system{};
  uname(&system);
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct sets[2]{};
  syscall(SYS_capget, &header, sets);
  std::string lockdown_modes;
  std::getline(std::ifstream("/sys/kernel/security/lockdown"), lockdown_modes);
  std::error_code unmounted;
  return {upstream_release(system), access("/sys/kernel/btf/vmlinux", F_OK) == 0,
          uint64_t{sets[1].effective} << 32 | sets[0].effective,
          std::filesystem::read_symlink("/proc/self", unmounted) == std::to_string(getpid()),
          lockdown_modes};
}

std::vector<std::string> host_problems(const HostFacts& host) {
  std::vector<std::string> problems;
  const auto is_before = [&](const char* release) {
    return strverscmp(host.kernel_release.c_str(), release) < 0;
  };
  if (is_before("6.1")) {
    problems.push_back(
        fmt::format("Linux {} is too old: recording needs 6.1 or later. `export` and `convert` "
                    "work on any kernel.",
                    host.kernel_release));
  } else if (is_before("6.1.36") || (!is_before("6.2") && is_before("6.4"))) {
    // With hardened usercopy, bpf_probe_read_user() takes a lock that the interrupted code may
    // hold.
    problems.push_back(
        fmt::format("Linux {} can deadlock when a profiler reads a stack. Upgrade to 6.1.36 or a "
                    "later 6.1, or to 6.4 or later.",
                    host.kernel_release));
  }
  if (host.lockdown_modes.contains("[confidentiality]")) problems.emplace_back(kLockdownError);
  if (!host.has_btf) {
    problems.emplace_back(
        "/sys/kernel/btf/vmlinux is missing. Use a kernel built with CONFIG_DEBUG_INFO_BTF=y, and "
        "in a container mount /sys.");
  }
  const auto has = [&](int capability) { return (host.capabilities >> capability & 1) != 0; };
  if (!has(CAP_SYS_ADMIN) && !(has(CAP_BPF) && has(CAP_PERFMON))) {
    problems.emplace_back(
        "not permitted to load BPF programs. Run forerun as root (sudo), or give it CAP_BPF and "
        "CAP_PERFMON, and CAP_SYS_PTRACE for other users' processes.");
  }
  if (!host.has_own_proc) {
    problems.emplace_back(
        "/proc is missing, or belongs to another PID namespace. Mount this one's there, as "
        "`unshare --mount-proc` does.");
  }
  return problems;
}

std::optional<std::string> throttling_warning(uint32_t frequency_hz) {
  uint32_t most = 0;
  if (!(std::ifstream("/proc/sys/kernel/perf_event_max_sample_rate") >> most) ||
      frequency_hz <= most)
    return std::nullopt;
  return fmt::format(
      "kernel.perf_event_max_sample_rate is {}, so the kernel will drop some of {} samples a "
      "second, and CPU times will be too low. Raise it, or sample less often.",
      most, frequency_hz);
}

void require_usable_host() {
  const std::vector<std::string> problems = host_problems(inspect_host());
  if (!problems.empty()) throw Error(problems.front());
}

}  // namespace forerun
