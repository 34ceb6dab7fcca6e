#pragma once

#include <string_view>

#include "base/index.hpp"
#include "readers/table/records.hpp"

namespace hsde {

/// Tab, semicolon, bar, comma or ' ': the one that cuts the first lines of `text` into values.
[[nodiscard]] char find_delimiter(std::string_view text);

/// The point or the comma, as most numbers in the records `body` have it.
[[nodiscard]] char find_decimal_mark(const Records& records, Range body);

}  // namespace hsde
