#include "daemon/capture/bpf_loading.h"

#include <bpf/libbpf.h>
#include <sys/stat.h>

#include <cstdio>
#include <string>

#include "base/error.h"
#include "base/handle.h"
#include "daemon/capture/host.h"

namespace forerun {
namespace {

constexpr size_t kLogTailBytes = 1500;

std::string& libbpf_log() {
  static std::string log;
  return log;
}

int log_libbpf(libbpf_print_level level, const char* format, va_list arguments) {
  char* text = nullptr;
  if (level != LIBBPF_WARN || vasprintf(&text, format, arguments) < 0) return 0;
  libbpf_log() += Handle<char, free>(text).get();
  return 0;
}

// For hosts where securityfs is not mounted. Lockdown hides the helpers that read kernel memory.
bool shows_lockdown(std::string_view verifier_log) {
  return verifier_log.contains("unknown func bpf_probe_read") ||
         verifier_log.contains("cannot use helper bpf_probe_read");
}

}  // namespace

void keep_libbpf_log() { libbpf_set_print(log_libbpf); }

void require_loaded(int error) {
  if (error == 0) return;
  const std::string& log = libbpf_log();
  if (error == -EINVAL && shows_lockdown(log)) fail("{}", kLockdownError);
  fail("the kernel refused forerun's BPF program: {}. {}\n{}", describe_errno(-error),
       error == -EPERM
           ? "Kernel lockdown, a seccomp filter or a user namespace can forbid BPF even for root."
           : "Please report this, with the output of `uname -a`.",
       log.substr(log.size() - std::min(log.size(), kLogTailBytes)));
}

uint32_t own_pid_namespace() {
  struct stat status{};
  if (stat("/proc/self/ns/pid", &status) != 0) fail_errno("cannot read /proc/self/ns/pid");
  return status.st_ino;
}

}  // namespace forerun
