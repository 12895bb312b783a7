#include "daemon/service/journal.h"

#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "base/printable.h"

namespace forerun {
namespace {

constexpr size_t kMaxProblems = 20;

bool logs_to_journal() {
  const char* stream = std::getenv("JOURNAL_STREAM");
  struct stat status{};
  return stream != nullptr && fstat(STDERR_FILENO, &status) == 0 &&
         stream == fmt::format("{}:{}", status.st_dev, status.st_ino);
}

}  // namespace

// Lines quote the targets' paths, which must not pass for lines of their own. A log that cannot be
// written is no reason to stop.
void write_log_line(int priority, std::string_view text) {
  const std::string prefix = logs_to_journal()         ? fmt::format("<{}>", priority)
                             : priority <= LOG_WARNING ? "forerun: warning: "
                                                       : "forerun: ";
  std::fputs((prefix + printable(text) + "\n").c_str(), stderr);
}

void ProblemLog::add(const std::string& text) {
  if (std::erase_if(latest_, [&](const Problem& known) { return known.text == text; }) == 0)
    write_log_line(LOG_WARNING, text);
  if (latest_.size() == kMaxProblems) latest_.pop_front();
  latest_.push_back({text, std::chrono::system_clock::now()});
}

void ProblemLog::add_anew(const std::string& text) {
  std::erase_if(latest_, [&](const Problem& known) { return known.text == text; });
  add(text);
}

void notify_ready() { sd_notify(0, "READY=1"); }

void notify_reloading() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  sd_notify(
      0, fmt::format("RELOADING=1\nMONOTONIC_USEC={}", now / std::chrono::microseconds(1)).c_str());
}

void notify_stopping() { sd_notify(0, "STOPPING=1"); }

void notify_alive(std::string_view status) {
  sd_notify(0, fmt::format("WATCHDOG=1\nSTATUS={}", status).c_str());
}

std::optional<std::chrono::microseconds> watchdog_period() {
  uint64_t timeout = 0;
  if (sd_watchdog_enabled(0, &timeout) <= 0) return std::nullopt;
  return std::chrono::microseconds(timeout / 3);
}

}  // namespace forerun
