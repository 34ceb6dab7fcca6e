#pragma once

#include <algorithm>
#include <vector>

namespace hsde {

/// The value that would stand at `rank` if `values` were sorted.
[[nodiscard]] inline double order_statistic(std::vector<double>& values, std::size_t rank) {
  std::ranges::nth_element(values, values.begin() + static_cast<std::ptrdiff_t>(rank));
  return values[rank];
}

/// Of an even count, the upper of the middle two. There must be some.
[[nodiscard]] inline double median(std::vector<double> values) {
  return order_statistic(values, values.size() / 2);
}

}  // namespace hsde
