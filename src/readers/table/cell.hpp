#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/spelling.hpp"
#include "data/transform.hpp"
#include "hsde/censored.hpp"

// What the text of one cell means.

namespace hsde {

/// Whether the cell is empty or one of the usual spellings of a missing value.
[[nodiscard]] bool is_missing(std::string_view cell);

/// The number that fills the cell, which may be infinite but is never NaN.
[[nodiscard]] std::optional<double> parse_number(std::string_view cell, char decimal_mark);

/// The limit of a censored cell: "<0.05", "> 200", "<=1".
[[nodiscard]] std::optional<Limit> parse_limit(std::string_view cell, char decimal_mark);

/// The number, if it is whole and small enough to be exact.
[[nodiscard]] std::optional<std::int64_t> parse_whole_number(std::string_view cell,
                                                             char decimal_mark);

/// Whether the cell is meant as a number, even if it cannot be read as one: "1,234.5", "<0.1".
[[nodiscard]] bool looks_like_number(std::string_view cell);

/// Whether the cell has the shape of a date. Eight digits in a row look like a number instead.
[[nodiscard]] bool looks_like_date(std::string_view cell);

/// Whether the cell begins like a time of day: "9:30", "18.00.00".
[[nodiscard]] bool looks_like_clock(std::string_view cell);

/// Whether the cell looks like a number or a date.
[[nodiscard]] bool is_value(std::string_view cell);

/// Whether the cell is neither a value nor missing.
[[nodiscard]] bool is_word(std::string_view cell);

/// Whether `name` is one of the `words`, which spaces part. Letter case and a unit in brackets do
/// not count, and an underscore stands for a space too.
[[nodiscard]] bool is_one_of(std::string_view name, std::string_view words);

enum class TimeLikeness {
  none,
  loose,  // "year", "t [s]", "reaction_time": may as well be a measurement
  plain,  // "Time (days)", "date"
};

/// How much a column's name sounds like the time of its rows.
[[nodiscard]] TimeLikeness time_likeness(std::string_view name);

}  // namespace hsde
