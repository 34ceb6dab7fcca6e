#pragma once

#include <optional>
#include <string>
#include <string_view>

// Checks of the flags that give times. `flag` is a name without its dashes.

namespace hsde {

void check_positive_time(std::string_view flag, std::optional<double> value);

/// Refuses a `duration` of more typical gaps than a path could be simulated for.
void check_duration(std::string_view flag, double duration, double typical_gap);

/// A number; or, for `dated` data, a date as results show it or in the data's `format`.
[[nodiscard]] double parse_time(std::string_view flag, const std::string& text, bool dated,
                                const std::optional<std::string>& format);

}  // namespace hsde
