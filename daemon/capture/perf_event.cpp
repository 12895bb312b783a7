#include "daemon/capture/perf_event.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"

namespace forerun {

FileDescriptor try_open_perf_event(const perf_event_attr& event, EventScope scope) {
  const bool is_cgroup = scope.cgroup_fd >= 0;
  return FileDescriptor(static_cast<int>(
      syscall(SYS_perf_event_open, &event, is_cgroup ? scope.cgroup_fd : scope.pid, scope.cpu, -1,
              PERF_FLAG_FD_CLOEXEC | (is_cgroup ? PERF_FLAG_PID_CGROUP : 0))));
}

FileDescriptor open_perf_event(const perf_event_attr& event, EventScope scope) {
  FileDescriptor perf_event = try_open_perf_event(event, scope);
  if (perf_event || errno == ESRCH || errno == ENODEV) return perf_event;
  if (errno == EACCES || errno == EPERM) {
    fail(
        "not permitted to open perf events on the target. Run forerun as root (sudo): some "
        "kernels, Debian's among them, want CAP_SYS_ADMIN unless kernel.perf_event_paranoid is 2 "
        "or less.");
  }
  fail_errno("cannot open a perf event");
}

void raise_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace forerun
