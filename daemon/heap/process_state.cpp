#include "daemon/heap/process_state.h"

#include <fmt/core.h>
#include <unistd.h>

#include <fstream>

#include "base/text.h"

namespace forerun {

std::optional<ProcessState> read_process_state(pid_t pid) {
  // Numbered as proc(5) does.
  constexpr int kFirstAfterName = 3, kUserTime = 14, kSystemTime = 15, kStackStart = 28;
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), line, '\0');
  std::string_view rest = std::string_view(line).substr(line.rfind(')') + 1);
  ProcessState state;
  for (int field = kFirstAfterName; field <= kStackStart; ++field) {
    const uint64_t value = parse_number(take_word(rest)).value_or(0);
    if (field == kUserTime || field == kSystemTime)
      state.cpu_time += std::chrono::microseconds(value * 1'000'000 / sysconf(_SC_CLK_TCK));
    state.stack_start = value;
  }
  return state.stack_start != 0 ? std::optional(state) : std::nullopt;
}

}  // namespace forerun
