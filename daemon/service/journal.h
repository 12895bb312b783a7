// What the daemon tells its operator: log lines, and its state for systemd.
#pragma once

#include <fmt/core.h>
#include <syslog.h>

#include <chrono>
#include <deque>
#include <optional>
#include <string>

namespace forerun {

// Writes one line to standard error, with its priority if that leads to the journal.
void write_log_line(int priority, std::string_view text);

template <typename... Args>
void log_info(fmt::format_string<Args...> format, Args&&... args) {
  write_log_line(LOG_INFO, fmt::format(format, std::forward<Args>(args)...));
}

// The latest problems. One that repeats is logged only once while it is among them.
class ProblemLog {
 public:
  struct Problem {
    std::string text;
    std::chrono::system_clock::time_point last_time;
  };

  void add(const std::string& text);
  // Logs it even if it repeats.
  void add_anew(const std::string& text);
  const std::deque<Problem>& latest() const { return latest_; }

 private:
  std::deque<Problem> latest_;
};

// These do nothing unless systemd started the process.
void notify_ready();
void notify_reloading();
void notify_stopping();
void notify_alive(std::string_view status);
// How often notify_alive() must be called.
std::optional<std::chrono::microseconds> watchdog_period();

}  // namespace forerun
