#include "base/duration.h"

#include <cctype>
#include <cmath>

#include "base/error.h"
#include "base/text.h"

namespace forerun {
namespace {

struct DurationUnit {
  std::string_view name;
  double seconds;
};

constexpr DurationUnit kDurationUnits[] = {{"ms", 0.001}, {"s", 1},    {"m", 60},
                                           {"min", 60},   {"h", 3600}, {"d", 86400}};

double take_term_number(std::string_view& text) {
  double number = 0;
  const char* const begin = std::to_address(text.begin());
  const auto [end, error] = std::from_chars(begin, begin + text.size(), number);
  if (error != std::errc() || !std::isfinite(number) || std::signbit(number))
    fail("`{}` does not start with a non-negative number", excerpt(text));
  text = trim_front(text.substr(end - begin));
  return number;
}

// Returns the unit's length in seconds.
double take_term_unit(std::string_view& text) {
  const auto is_alphabetic = [](unsigned char character) { return std::isalpha(character) != 0; };
  std::string name(text.begin(), std::ranges::find_if_not(text, is_alphabetic));
  text = trim_front(text.substr(name.size()));
  if (name.empty()) fail("a number has no unit (ms, s, m, h or d)");
  if (name == "M") fail("the unit M is ambiguous: use m for minutes, or 30d for a month");
  for (char& character : name) character = static_cast<char>(std::tolower(character));
  const DurationUnit* unit = std::ranges::find(kDurationUnits, name, &DurationUnit::name);
  if (unit == std::end(kDurationUnits))
    fail("`{}` is not a unit (ms, s, m, h or d)", excerpt(name));
  return unit->seconds;
}

}  // namespace

std::chrono::duration<double> parse_duration(std::string_view text, BareNumber bare_number) {
  text = trim_front(text);
  double seconds = 0;
  std::optional<double> previous_unit;
  do {
    const double number = take_term_number(text);
    const bool is_bare = text.empty() && !previous_unit && bare_number == BareNumber::kSeconds;
    const double unit = is_bare ? 1 : take_term_unit(text);
    if (previous_unit && unit >= *previous_unit) fail("units must descend, as in 1h30m");
    previous_unit = unit;
    seconds += number * unit;
  } while (!text.empty());
  return std::chrono::duration<double>(seconds);
}

}  // namespace forerun
