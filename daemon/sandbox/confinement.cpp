#include "daemon/sandbox/confinement.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "base/file.h"
#include "base/handle.h"
#include "base/text.h"
#include "daemon/capture/host.h"
#include "daemon/process_usage.h"

namespace forerun {
namespace {

constexpr uid_t kNobody = 65534;

// Enough to compute, to read the files that it is handed, and to answer.
constexpr int kComputingCalls[] = {
    SYS_brk,        SYS_mmap,         SYS_mremap,    SYS_munmap,        SYS_mprotect,
    SYS_madvise,    SYS_futex,        SYS_read,      SYS_pread64,       SYS_lseek,
    SYS_fstat,      SYS_newfstatat,   SYS_close,     SYS_recvmsg,       SYS_sendmsg,
    SYS_ppoll,      SYS_poll,         SYS_setitimer, SYS_clock_gettime, SYS_getrandom,
    SYS_exit_group, SYS_rt_sigreturn, SYS_getpid,    SYS_gettid,        SYS_sched_getaffinity};
constexpr int kLookupCalls[] = {SYS_access,   SYS_faccessat,  SYS_faccessat2,
                                SYS_readlink, SYS_readlinkat, SYS_statx,
                                SYS_getcwd,   SYS_stat,       SYS_lstat};
constexpr int kThreadCalls[] = {SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_set_robust_list,
                                SYS_rseq,         SYS_sched_yield,    SYS_exit};

// BPF maps and perf buffers stay writable through a mapping after their descriptors close.
void unmap_kernel_objects() {
  const std::string maps = read_file("/proc/self/maps");
  for (std::string_view rest = maps; !rest.empty();) {
    std::string_view line = take_line(rest);
    if (!line.contains(" anon_inode:")) continue;
    const uint64_t begin = parse_number(take_until(line, "-"), 16).value();
    const uint64_t end = parse_number(take_word(line), 16).value();
    munmap(reinterpret_cast<void*>(begin), end - begin);
  }
}

// A service may run as root without the right to change users, or to kill another user's process.
// Then it stays root in name, and the system call filter keeps it from root's files.
void leave_root() {
  constexpr uint64_t kNeeded = 1 << CAP_SETUID | 1 << CAP_SETGID | 1 << CAP_KILL;
  if (geteuid() != 0 || (inspect_host().capabilities & kNeeded) != kNeeded) return;
  if (setgroups(0, nullptr) != 0 || setresgid(kNobody, kNobody, kNobody) != 0 ||
      setresuid(kNobody, kNobody, kNobody) != 0) {
    fail_errno("cannot become the user nobody");
  }
}

void filter_system_calls(const SandboxLimits& limits) {
  const Handle<void, seccomp_release> filter(seccomp_init(SCMP_ACT_ERRNO(EPERM)));
  int error = 0;
  const auto allow = [&](int call, std::initializer_list<scmp_arg_cmp> conditions = {}) {
    if (error == 0) {
      error = seccomp_rule_add_array(filter.get(), SCMP_ACT_ALLOW, call, conditions.size(),
                                     conditions.begin());
    }
  };
  for (const int call : kComputingCalls) allow(call);
  for (const int command : {F_GETFD, F_GETFL, F_DUPFD_CLOEXEC})
    allow(SYS_fcntl, {{1, SCMP_CMP_EQ, static_cast<scmp_datum_t>(command)}});
  if (limits.may_open_files) {
    for (const int call : kLookupCalls) allow(call);
    allow(SYS_openat, {{2, SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY}});
  }
  if (limits.may_start_threads) {
    for (const int call : kThreadCalls) allow(call);
    allow(SYS_clone, {{0, SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD}});
    // seccomp cannot read clone3's flags. On ENOSYS, glibc falls back to clone.
    if (error == 0) error = seccomp_rule_add(filter.get(), SCMP_ACT_ERRNO(ENOSYS), SYS_clone3, 0);
  }
  if (error == 0) error = seccomp_load(filter.get());  // It also sets no_new_privs.
  if (error != 0) fail("cannot install a seccomp filter: {}", describe_errno(-error));
}

}  // namespace

void leave_parent(int kept_fd) {
  // What a terminal or a service manager sends to the whole group is for the parent to handle.
  sigset_t blocked;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGPROF);
  sigprocmask(SIG_SETMASK, &blocked, nullptr);
  std::signal(SIGPROF, SIG_DFL);
  if (kept_fd > 0) close_range(0, kept_fd - 1, 0);
  if (close_range(kept_fd + 1, ~0U, 0) != 0) fail_errno("cannot close descriptors");
  unmap_kernel_objects();
}

void limit_memory(uint64_t more_bytes) {
  rlimit limit{};
  getrlimit(RLIMIT_DATA, &limit);
  limit.rlim_cur = limit.rlim_max =
      std::min<uint64_t>(limit.rlim_cur, memory_of(getpid()).data_bytes + more_bytes);
  if (setrlimit(RLIMIT_DATA, &limit) != 0) fail_errno("cannot limit memory");
}

void limit_cpu_time(std::chrono::milliseconds more) {
  const itimerval timer{.it_value = {more.count() / 1000, more.count() % 1000 * 1000}};
  setitimer(ITIMER_PROF, &timer, nullptr);
}

void drop_privileges(const SandboxLimits& limits) {
  leave_root();
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const __user_cap_data_struct none[2]{};
  if (syscall(SYS_capset, &header, none) != 0) fail_errno("cannot drop capabilities");
  // A change of user resets both.
  prctl(PR_SET_DUMPABLE, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  filter_system_calls(limits);
}

}  // namespace forerun
