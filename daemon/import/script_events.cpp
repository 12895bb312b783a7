#include "daemon/import/script_events.h"

#include "base/text.h"

namespace forerun::perf {
namespace {

std::optional<Pid> parse_pid(std::string_view text) {
  const auto number = parse_number<int32_t>(trim_front(text));
  return number ? std::optional(Pid{*number}) : std::nullopt;
}

// 12/13: [0x400000(0x1000) @ 0x2000 fe:00 247230 0]: r-xp /bin/app
// A build id, as <hex>, may replace the device and inode. Older records have only "x" or "r".
bool parse_mapping(std::string_view text, std::vector<ProcessEvent>& events) {
  const auto pid = parse_pid(take_until(text, "/"));
  take_until(text, "[");
  const auto start = parse_number(take_until(text, "("), 16);
  const auto length = parse_number(take_until(text, ") @ "), 16);
  std::string_view origin = take_until(text, "]: ");
  const auto offset = parse_number(take_word(origin), 16);
  take_until(origin, "<");
  const std::string_view protection = take_word(text);
  if (!pid || !start || !length || !offset || protection.empty()) return false;
  if (protection.contains('x')) {
    events.emplace_back(CodeMapped{*pid,
                                   {*start},
                                   *length,
                                   {*offset},
                                   std::string(trim_front(text)),
                                   std::string(take_until(origin, ">"))});
  }
  return true;
}

// 14:14):(12:13)
bool parse_fork(std::string_view text, std::vector<ProcessEvent>& events) {
  const auto child = parse_pid(take_until(text, ":"));
  take_until(text, "(");
  const auto parent = parse_pid(take_until(text, ":"));
  if (child && parent && child != parent) events.emplace_back(Forked{*parent, *child});
  return child && parent;
}

// app:12/12
bool parse_exec(std::string_view text, std::vector<ProcessEvent>& events) {
  text.remove_prefix(text.rfind(':') + 1);
  const auto pid = parse_pid(take_until(text, "/"));
  if (pid) events.emplace_back(ProgramReplaced{*pid});
  return pid.has_value();
}

}  // namespace

bool parse_event_line(std::string_view line, std::vector<ProcessEvent>& events) {
  if (line.starts_with('#')) return true;
  take_until(line, kEventMarker);
  if (take_prefix(line, "MMAP2 ") || take_prefix(line, "MMAP ")) return parse_mapping(line, events);
  if (take_prefix(line, "FORK(")) return parse_fork(line, events);
  if (take_prefix(line, "COMM exec: ")) return parse_exec(line, events);
  return true;
}

}  // namespace forerun::perf
