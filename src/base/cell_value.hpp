#pragma once

#include <cmath>

#include "hsde/censored.hpp"

namespace hsde {

/// Whether the cell has neither a value nor a limit.
[[nodiscard]] inline bool is_absent(double cell) {
  return std::isnan(cell) && !limit_of(cell);
}

/// Its value or its limit; NaN if it is absent.
[[nodiscard]] inline double number_in(double cell) {
  const std::optional<Limit> limit = limit_of(cell);
  return limit ? limit->value : cell;
}

/// Applies a rising `map` to the cell's value, or to its limit.
template <class Map>
[[nodiscard]] double map_cell(double cell, Map map) {
  const std::optional<Limit> limit = limit_of(cell);
  if (!limit) return map(cell);
  const double mapped = map(limit->value);
  return std::isnan(mapped) ? mapped : censored({mapped, limit->side});
}

}  // namespace hsde
