#pragma once

#include <algorithm>
#include <vector>

namespace hsde {

/// Of an even count, the upper of the middle two. There must be some.
[[nodiscard]] inline double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

}  // namespace hsde
