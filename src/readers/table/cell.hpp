#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// What the text of one cell means.

#include "base/spelling.hpp"
#include "data/transform.hpp"

namespace hsde {

/// Whether the cell is empty or one of the usual spellings of a missing value.
[[nodiscard]] bool is_missing(std::string_view cell);

/// The number that fills the cell, which may be infinite but is never NaN.
[[nodiscard]] std::optional<double> parse_number(std::string_view cell, char decimal_mark);

/// The same, if it is whole and small enough to be exact.
[[nodiscard]] std::optional<std::int64_t> parse_whole_number(std::string_view cell,
                                                             char decimal_mark);

/// Whether the cell is meant as a number, even if it cannot be read as one: "1,234.5", "<0.1".
[[nodiscard]] bool looks_like_number(std::string_view cell);

/// Whether the cell has the shape of a date. Eight digits in a row look like a number instead.
[[nodiscard]] bool looks_like_date(std::string_view cell);

/// Whether the cell looks like a number or a date.
[[nodiscard]] bool is_value(std::string_view cell);

/// Whether the cell is neither a value nor missing.
[[nodiscard]] bool is_word(std::string_view cell);

}  // namespace hsde
