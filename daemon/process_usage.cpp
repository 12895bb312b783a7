#include "daemon/process_usage.h"

#include <unistd.h>

#include <ctime>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace forerun {

ProcessMemory memory_of(pid_t pid) {
  std::string text;
  try {
    text = read_file(pid == getpid() ? "/proc/self/statm" : fmt::format("/proc/{}/statm", pid));
  } catch (const Error&) {
    return {};
  }
  enum Field { kSize, kResident, kShared, kText, kUnused, kData, kFieldCount };
  uint64_t bytes[kFieldCount];
  std::string_view rest = text;
  for (uint64_t& field : bytes) field = parse_number(take_word(rest)).value_or(0) * getpagesize();
  return {bytes[kResident] - bytes[kShared], bytes[kShared], bytes[kData]};
}

std::chrono::nanoseconds cpu_time_of(pid_t pid) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) == 0) clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace forerun
