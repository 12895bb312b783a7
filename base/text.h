#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Small parsing steps. Those named take_ consume the front of `text`.
namespace forerun {

constexpr bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

constexpr std::string_view trim_front(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  return text;
}

constexpr std::string_view trim_back(std::string_view text) {
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

constexpr bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Everything before `separator`, which is consumed too; all of `text` if there is none.
constexpr std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + separator.size()));
  return taken;
}

// Without its line ending and trailing blanks.
constexpr std::string_view take_line(std::string_view& text) {
  return trim_back(take_until(text, "\n"));
}

// Empty at the end of `text`.
constexpr std::string_view take_word(std::string_view& text) {
  text = trim_front(text);
  const std::string_view word = text.substr(0, std::ranges::find_if(text, is_blank) - text.begin());
  text.remove_prefix(word.size());
  return word;
}

// Editors on Windows start a UTF-8 file with this.
inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

// All of `text` must be the number. A hexadecimal one may start with "0x".
template <typename Number = uint64_t>
std::optional<Number> parse_number(std::string_view text, int base = 10) {
  if (base == 16) take_prefix(text, "0x");
  Number number{};
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, number, base);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

// The start of some input, fit to be quoted in a message.
inline std::string excerpt(std::string_view text) {
  constexpr size_t kLongest = 60;
  std::string shown(trim_front(text).substr(0, kLongest));
  std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
  return trim_front(text).size() > kLongest ? shown + "..." : shown;
}

}  // namespace forerun
