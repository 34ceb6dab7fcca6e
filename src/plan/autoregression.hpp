#pragma once

#include <vector>

#include "hsde/options.hpp"

namespace hsde {

/// How well one channel is predicted by its own past: a quick stand-in for the model to come.
struct Autoregression {
  /// By Burg's method, with the order that AICc chooses. The gaps between values do not count.
  explicit Autoregression(const std::vector<Numbers>& trials);

  double loss = 0;  // -log p, with the cost of the order, up to a constant for each value
  /// The correlation of an error's size with the value before it, in standard errors.
  double level_dependence = 0;
};

}  // namespace hsde
