#include "base/printable.h"

#include <fmt/core.h>
#include <boost/locale/utf.hpp>

namespace forerun {

std::string printable(std::string_view text) {
  namespace utf = boost::locale::utf;
  std::string shown;
  shown.reserve(text.size());
  for (auto at = text.begin(); at != text.end();) {
    auto next = at;
    const utf::code_point code = utf::utf_traits<char>::decode(next, text.end());
    const bool is_control = code < ' ' || (code >= 0x7f && code < 0xa0) ||
                            (code >= 0x202a && code <= 0x202e) ||
                            (code >= 0x2066 && code <= 0x2069);
    if (is_control || code == utf::illegal || code == utf::incomplete) {
      shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(*at++));
    } else {
      shown.append(at, next);
      at = next;
    }
  }
  return shown;
}

}  // namespace forerun
