// What sampling needs of the machine that it runs on.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace forerun {

struct HostFacts {
  std::string kernel_release;  // As upstream numbers it, where the kernel tells.
  bool has_btf = false;
  uint64_t capabilities = 0;  // The effective set.
  bool has_own_proc = true;
  std::string lockdown_modes;  // The text of /sys/kernel/security/lockdown, if it is readable.
};

inline constexpr std::string_view kLockdownError =
    "kernel lockdown is in confidentiality mode, which forbids BPF programs to read kernel memory, "
    "even for root. Boot with lockdown=integrity, which permits sampling.";

HostFacts inspect_host();

// What stands in the way of sampling, each with its fix.
std::vector<std::string> host_problems(const HostFacts& host);

// The kernel drops, without a trace, samples beyond a rate that it may have lowered by itself.
std::optional<std::string> throttling_warning(uint32_t frequency_hz);

// Throws the first of this host's problems.
void require_usable_host();

}  // namespace forerun
