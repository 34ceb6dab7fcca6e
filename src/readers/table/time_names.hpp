#pragma once

#include <string_view>

namespace hsde {

enum class TimeLikeness {
  none,
  loose,  // "year", "t [s]", "reaction_time": may as well be a measurement
  plain,  // "Time (days)", "date"
};

/// How much a column's name sounds like the time of its rows.
[[nodiscard]] TimeLikeness time_likeness(std::string_view name);

}  // namespace hsde
