#pragma once

#include <chrono>
#include <string_view>

namespace forerun {

enum class BareNumber { kRejected, kSeconds };

// Parses one or more NUMBER UNIT terms with descending units, such as "500ms", "1.5 min" or
// "1h30m". Throws an Error that names the cause. The caller checks the range.
std::chrono::duration<double> parse_duration(std::string_view text,
                                             BareNumber bare_number = BareNumber::kRejected);

}  // namespace forerun
